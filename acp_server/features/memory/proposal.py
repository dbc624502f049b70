"""One proposed change to a context file or a skill, and the text that it would lead to."""

import hashlib
import json
import re
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

from acp_server.config.paths import gemini_dir
from acp_server.config.settings import Context
from acp_server.features.instructions.discovery import Layout

MAX_PROPOSAL_CHARACTERS = 8000
_SKILL_NAME = re.compile(r"\w[\w-]{0,63}", re.ASCII)

Scope = Literal["project", "user"]


class MisfitError(Exception):
    """The proposal does not fit the file as it is."""


class Proposal(BaseModel):
    """The model names no path: the kind, scope and name decide the file."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    kind: Literal["memory", "skill"]
    scope: Scope = "project"
    name: str = ""
    description: str = ""
    old: str = ""
    new: str
    why: str = ""

    @property
    def id(self) -> str:
        return hashlib.sha256(json.dumps([self.kind, self.name, self.old, self.new]).encode()).hexdigest()[:6]

    @property
    def is_sound(self) -> bool:
        """Nothing in it may be invisible, since the user accepts what they see."""
        text = self.description + self.old + self.new + self.why
        visible = all(letter.isprintable() or letter in "\n\t" for letter in text)
        named = self.kind == "memory" or bool(_SKILL_NAME.fullmatch(self.name))
        return visible and named and len(text) <= MAX_PROPOSAL_CHARACTERS

    def applied_to(self, text: str | None) -> str:
        """`text` is None for a file that does not exist. Raises `MisfitError`."""
        if self.old:
            if text is None or text.count(self.old) != 1:
                raise MisfitError("the text that it replaces is not there exactly once")
            return text.replace(self.old, self.new)
        addition, text = self.new.strip(), text or ""
        if not addition or f"\n{addition}\n" in f"\n{text}\n":
            raise MisfitError("it adds nothing new")
        if self.kind == "skill" and not text.strip():
            if not self.description.strip():
                raise MisfitError("a new skill needs a description")
            description = json.dumps(" ".join(self.description.split()), ensure_ascii=False)  # JSON is YAML
            return f'---\nname: "{self.name}"\ndescription: {description}\n---\n\n{addition}\n'
        return f"{text.rstrip()}\n\n{addition}\n" if text.strip() else f"{addition}\n"


class Targets:
    """The only files that a proposal can change."""

    def __init__(self, root: Path, context: Context) -> None:
        self._root, self._layout = root, Layout(context, [root])

    def memory(self, scope: Scope) -> Path:
        return self._layout.file_for(self._root if scope == "project" else gemini_dir())

    def skills(self, scope: Scope) -> Path:
        return (self._root / ".gemini" if scope == "project" else gemini_dir()) / "skills"

    def of(self, proposal: Proposal) -> Path:
        if proposal.kind == "memory":
            return self.memory(proposal.scope)
        return self.skills(proposal.scope) / proposal.name / "SKILL.md"
