"""The `activate_skill` tool."""

import html
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

import anyio.to_thread

from acp_server.agent.tool import CallContext, Invocation, Result, Tool, ToolError
from acp_server.base.display import Block, Kind, Verbatim
from acp_server.config.files import ConfigError
from acp_server.config.front_matter import read_document
from acp_server.features.skills.files import Skill, is_claudes
from acp_server.models.wire import Json
from acp_server.workspace.view import View

ACTIVATE_SKILL = "activate_skill"
MAX_FILES_LISTED = 200
_BULKY = ("node_modules", "__pycache__", "venv")


def opening_tag(skill: Skill) -> str:
    return f'<activated_skill name="{skill.name}" folder="{html.escape(str(skill.file.parent))}">'


def with_arguments(text: str, typed: str) -> str:
    """Fill in `$ARGUMENTS`, and `$ARGUMENTS[N]` or `$N` for one word, counted from 0, if so many were typed."""
    words = [word.strip("\"'") for word in re.findall(r"\"[^\"]*\"|'[^']*'|\S+", typed)]

    def fill(found: re.Match[str]) -> str:
        if not (number := found[1] or found[2]):
            return typed
        return words[int(number)] if int(number) < len(words) else found[0]

    return re.sub(r"\$ARGUMENTS\[(\d{1,3})\]|\$(\d)(?![.,]?\d)|\$ARGUMENTS\b", fill, text)


def activation_tool(offered: Callable[[], Mapping[str, Skill]], open_up: Callable[[Path], None]) -> Tool:
    """`open_up` makes a folder readable."""

    def declare() -> Json:
        return {
            "name": ACTIVATE_SKILL,
            "description": "Load the instructions of one of the listed skills, and gain access to its files.",
            "parametersJsonSchema": {
                "type": "object",
                "properties": {"name": {"type": "string"}},
                "required": ["name"],
            },
        }

    def invoke(args: Json, view: View) -> Invocation:
        name, skills = args.get("name"), offered()
        if not isinstance(name, str) or name not in skills:
            raise ToolError(f"`name` must be one of these skills: {', '.join(skills)}.")
        return _Activation(skills[name], open_up)

    return Tool(ACTIVATE_SKILL, Kind.OTHER, declare, invoke)


class _Activation(Invocation):
    def __init__(self, skill: Skill, open_up: Callable[[Path], None]) -> None:
        self._skill, self._open_up = skill, open_up

    @property
    def title(self) -> str:
        return f"Use the skill {self._skill.name}"

    async def prepare(self, context: CallContext) -> Sequence[Block]:
        folder = os.path.realpath(self._skill.file.parent)
        return [Verbatim(f"{self._skill.description}\n\nThe agent may then read {folder}")]

    async def run(self, context: CallContext) -> Result:
        text = await anyio.to_thread.run_sync(self._text)
        self._open_up(self._skill.file.parent)
        return Result(text, await self.prepare(context))

    def _text(self) -> str:
        skill = self._skill
        try:
            body = read_document(skill.file, loose=is_claudes(skill.file)).body
        except ConfigError as error:
            raise ToolError(str(error)) from None
        body = body.replace("${CLAUDE_SKILL_DIR}", str(skill.file.parent))
        names = list(islice(_bundled(skill.file), MAX_FILES_LISTED + 1))
        names[MAX_FILES_LISTED:] = ["(and more)"] if len(names) > MAX_FILES_LISTED else []
        files = "\n\nFiles in the skill's folder, to read or run by their full path:\n" + "\n".join(names)
        return f"{opening_tag(skill)}\n{body}{files if names else ''}\n</activated_skill>"


def _bundled(skill_file: Path) -> Iterator[str]:
    top = skill_file.parent
    for folder, folders, files in os.walk(top):
        folders[:] = sorted(name for name in folders if name[0] != "." and name not in _BULKY)
        paths = (Path(folder, name) for name in sorted(files) if name[0] != ".")
        yield from (path.relative_to(top).as_posix() for path in paths if path != skill_file)
