"""`hooks` and `hooksConfig`."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from acp_server.config.sections.base import Merge, Section, Strings

#: Each group is checked where it is used, so that a bad one does not cost the others.
Groups = Annotated[
    tuple[Any, ...], BeforeValidator(lambda value: [value] if isinstance(value, dict) else value), Merge.CONCAT
]


class HookSettings(Section):
    session_start: Groups = Field(default=(), alias="SessionStart")
    session_end: Groups = Field(default=(), alias="SessionEnd")
    before_agent: Groups = Field(default=(), alias="BeforeAgent")
    after_agent: Groups = Field(default=(), alias="AfterAgent")
    before_model: Groups = Field(default=(), alias="BeforeModel")
    before_tool_selection: Groups = Field(default=(), alias="BeforeToolSelection")
    after_model: Groups = Field(default=(), alias="AfterModel")
    before_tool: Groups = Field(default=(), alias="BeforeTool")
    after_tool: Groups = Field(default=(), alias="AfterTool")
    pre_compress: Groups = Field(default=(), alias="PreCompress")
    notification: Groups = Field(default=(), alias="Notification")


class HooksConfig(Section):
    enabled: bool = True
    disabled: Annotated[Strings, Merge.UNION] = ()
    notifications: bool = True
