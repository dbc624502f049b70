"""Reading a definition file: Markdown with YAML front matter, in Gemini CLI's format."""

import hashlib
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from acp_server.config.files import ConfigError, read_text
from acp_server.config.front_matter import parse_document
from acp_server.config.sections.agents import Minutes, Temperature, Turns
from acp_server.config.sections.base import Trimmed
from acp_server.config.validation import CamelModel, explain
from acp_server.features.subagents.definition import INHERIT, AgentKind, Definition, Origin, Remote
from acp_server.models.catalog import model_choice

MAX_FILE_BYTES = 1_000_000
MAX_DESCRIPTION_LENGTH = 4_000
_LIST = re.compile(r"\A(\s*---[ \t]*\n)(?=(?:[ \t]*(?:#.*)?\n)*[ \t]*-\s)")


def _listed(value: Any) -> Any:
    """A bare `tools:` grants none, and not all."""
    return value.replace(",", " ").split() if isinstance(value, str) else value or ()


class _Named(CamelModel):
    # A misspelt `tools` would otherwise grant every tool.
    model_config = ConfigDict(extra="forbid", loc_by_alias=False)

    name: Annotated[Trimmed, Field(pattern=r"^[a-z0-9_-]+$", max_length=64)]
    display_name: str = ""


class _Local(_Named):
    kind: Literal["local"] = "local"
    description: Annotated[Trimmed, Field(min_length=1, max_length=MAX_DESCRIPTION_LENGTH)]
    tools: Annotated[tuple[Trimmed, ...], BeforeValidator(_listed)] = ("*",)
    mcp_servers: dict[str, dict[str, Any]] = Field(default={})
    model: Trimmed = INHERIT
    temperature: Temperature | None = None
    max_turns: Turns = Definition.max_turns
    timeout_mins: Minutes = Definition.minutes
    own_draft: bool = False

    def define(self, origin: Origin, body: str) -> Definition:
        return Definition(
            self.name,
            self.description,
            origin=origin,
            role=body.strip(),
            tools=self.tools,
            servers=self.mcp_servers,
            model=INHERIT if self.model.lower() == INHERIT else model_choice(self.model),
            temperature=self.temperature,
            max_turns=self.max_turns,
            minutes=self.timeout_mins,
            has_own_draft=self.own_draft,
        )


class _Remote(_Named):
    kind: Literal["remote"] = "remote"
    description: Annotated[Trimmed, Field(max_length=MAX_DESCRIPTION_LENGTH)] = ""
    agent_card_url: Annotated[Trimmed, Field(pattern=r"^https?://\S+$")] | None = None
    agent_card_json: str | None = None
    auth: dict[str, Any] | None = None

    @model_validator(mode="after")
    def _has_one_card(self) -> Self:
        if (self.agent_card_url is None) == (self.agent_card_json is None):
            raise ValueError("give either agent_card_url or agent_card_json")
        return self

    def define(self, origin: Origin, body: str) -> Definition:
        remote = Remote(self.agent_card_url, self.agent_card_json, self.auth)
        return Definition(self.name, self.description, AgentKind.REMOTE, origin, remote=remote)


def read_definitions(path: Path, label: str, *, needs_consent: bool) -> list[Definition]:
    """One agent, or a list of remote ones. Raises `ConfigError`, naming the file."""
    text = read_text(path, limit=MAX_FILE_BYTES)
    if text is None:
        raise ConfigError(f"{path}: not found. It may be a link to a file that has moved.")
    origin = Origin(label, path, hashlib.sha256(text.encode()).hexdigest() if needs_consent else "")
    keyed, is_list = _LIST.subn(r"\1agents:\n", text)  # other front matter is always a mapping
    document = parse_document(keyed, path)
    written, body = document.fields, document.body
    try:
        if is_list:
            return [_Remote.model_validate(entry).define(origin, body) for entry in written["agents"]]
        is_remote = written.get("kind") == "remote" or written.keys() & {"agent_card_url", "agent_card_json"}
        return [(_Remote if is_remote else _Local).model_validate(written).define(origin, body)]
    except ValidationError as error:
        raise ConfigError(f"{path}: {explain(error)}.") from None
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from None
