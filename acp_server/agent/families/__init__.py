"""What some models are told differently: the system prompt, the choice of tools, and their descriptions.

A family is a folder here, with a `family.toml`, and perhaps a `system_prompt.md` and `descriptions/TOOL.md`. A model
can be of several. They apply in the order of their names, and where two give the same text the later wins.
"""

import dataclasses
import functools
import re
import tomllib
from collections.abc import Mapping, Sequence
from importlib import resources
from importlib.resources.abc import Traversable

from acp_server.agent.tool import Tool
from acp_server.base.values import value_type
from acp_server.models.wire import Json
from acp_server.policy.tool_names import fits


@value_type
class Family:
    """The first five are the keys of `family.toml`."""

    models: str = ""  # a regular expression, searched for in the server's name for the model, whatever its case
    max_window: int | None = None  # in tokens; a model with a larger window is not of the family
    prefers: Sequence[str] = ()  # tools that are offered in place of their `Tool.instead_of`
    omits: Sequence[str] = ()  # tools that are not offered, where `*` stands for any text. They can still be called
    omits_parameters: Mapping[str, Sequence[str]] = dataclasses.field(default_factory=dict)  # likewise, by tool
    system_prompt: str = ""
    descriptions: Mapping[str, str] = dataclasses.field(default_factory=dict)

    def includes(self, model: str, window: int) -> bool:
        return bool(re.search(self.models, model, re.IGNORECASE)) and window <= (self.max_window or window)

    def fitted(self, tools: Sequence[Tool]) -> list[Tool]:
        """The tools that the family is offered, in its words."""
        kept = (tool for tool in tools if not any(fits(tool.name, pattern) for pattern in self.omits))
        changed = self.descriptions.keys() | self.omits_parameters.keys()
        return [self._described(tool) if tool.name in changed else tool for tool in kept]

    def _described(self, tool: Tool) -> Tool:
        def declare() -> Json:
            declared, unwanted = tool.declare(), self.omits_parameters.get(tool.name, ())
            if unwanted:
                schema = declared["parametersJsonSchema"]
                named = schema["properties"].items()
                kept = {name: each for name, each in named if not any(fits(name, pattern) for pattern in unwanted)}
                declared = declared | {"parametersJsonSchema": schema | {"properties": kept}}
            return declared | {"description": self.descriptions.get(tool.name) or declared["description"]}

        return dataclasses.replace(tool, declare=declare)


@functools.lru_cache(maxsize=64)
def family_of(model: str, window: int) -> Family:
    """All the families of a model as one."""
    found = [family for family in _families() if family.includes(model, window)]
    return Family(
        max_window=min((family.max_window for family in found if family.max_window), default=None),
        omits_parameters={
            tool: [name for family in found for name in family.omits_parameters.get(tool, ())]
            for each in found
            for tool in each.omits_parameters
        },
        prefers=[name for family in found for name in family.prefers],
        omits=[name for family in found for name in family.omits],
        system_prompt=next((family.system_prompt for family in reversed(found) if family.system_prompt), ""),
        descriptions={name: text for family in found for name, text in family.descriptions.items()},
    )


@functools.cache
def _families() -> list[Family]:
    folders = sorted(resources.files(__package__).iterdir(), key=lambda folder: folder.name)
    return [_read(folder) for folder in folders if (folder / "family.toml").is_file()]


def _read(folder: Traversable) -> Family:
    prompt, descriptions = folder / "system_prompt.md", folder / "descriptions"
    files = descriptions.iterdir() if descriptions.is_dir() else ()
    return Family(
        **tomllib.loads(_text(folder / "family.toml")),
        system_prompt=_text(prompt) if prompt.is_file() else "",
        descriptions={file.name.removesuffix(".md"): _text(file) for file in files},
    )


def _text(file: Traversable) -> str:
    return file.read_text(encoding="utf-8").strip()
