"""Lasting approvals: their scope, and where they are kept."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from pydantic import ConfigDict, Field, model_validator

from acp_server.base.private_files import write_atomically
from acp_server.config.documents import ProjectRecord, faults_in
from acp_server.config.validation import CamelModel
from acp_server.policy.modes import Mode
from acp_server.policy.rulebook import Finding, RuleQuery
from acp_server.policy.rules import Conditions, Rule, Tier
from acp_server.policy.tool_names import EDIT_TOOLS, MCP_PREFIX, SHELL
from acp_server.policy.verdicts import Decision

_RANK = Tier.WORKSPACE.rank(950)
_BY_PERMISSIVENESS = (Mode.PLAN, Mode.DEFAULT, Mode.AUTO_EDIT, Mode.SANDBOXED, Mode.DRAFT, Mode.YOLO)
_ALWAYS_ASKED = ("ask_user", "exit_plan_mode")  # the question is the point
_LABEL_ROOM = 40
_MAY_DESTROY = (
    r"(?i)[*?]|>(?!&)|\b(rm\w*|mv|cp|del\w*|remove|unlink|shred|truncate|rimraf|rsync|clean|reset|restore|checkout)\b"
)


class Approval(CamelModel):
    """Calls that the user has agreed to."""

    model_config = ConfigDict(extra="forbid")

    tool: str = Field(pattern=r"^[^*]+$")
    mcp_server: str | None = None
    command: str = Field(default="", description="One command line, exactly.")
    folder: str = Field(
        default="",
        description="Where `command` runs, from the project's root. Without it, the root, unless it may destroy files.",
    )
    command_prefixes: tuple[str, ...] = Field(default=(), description="Commands that start with these words.")
    modes: tuple[Mode, ...] = Field(
        min_length=1, description="The mode in which it was given, and those that permit more."
    )

    @model_validator(mode="after")
    def _be_narrow(self) -> Self:
        if self.tool == SHELL and bool(self.command) == bool(self.command_prefixes):
            raise ValueError("give either command or commandPrefixes")
        return self

    @property
    def scope(self) -> str:
        """What is approved, in words short enough for a button."""
        from acp_server.policy.shell.prefixes import approval_defaults

        if self.command:
            where = (
                f" in {self.folder}/"
                if len(self.folder) <= _LABEL_ROOM and self.folder.isprintable()
                else " in its folder"
            )
            return "this exact command" + ("" if self.folder == "." else where)  # the dialog shows it
        if self.mcp_server:
            return f"{self.tool.removeprefix(f'{MCP_PREFIX}{self.mcp_server}_')} of {self.mcp_server}"
        prefixes = ", ".join(f'"{prefix} …"' for prefix in self.command_prefixes)
        return prefixes or str(approval_defaults()["names"].get(self.tool, self.tool))

    def rule(self, source: str) -> Rule:
        when = Conditions(
            EDIT_TOOLS if self.tool in EDIT_TOOLS and not self.mcp_server else (self.tool,),  # one approval covers both
            self.mcp_server,
            modes=frozenset(self.modes),
            prefixes=self.command_prefixes,
            line=self.command,
            folder=self.folder,
        )
        return Rule(when, Decision.ALLOW, _RANK, source, lifts_denials=False, is_approval=True)


def _with_a_folder(approval: Approval) -> Approval | None:
    """The first release stored none, and `rm -rf *` that was approved in `build/` must not run in the root."""
    if approval.folder or not approval.command:
        return approval
    return None if re.search(_MAY_DESTROY, approval.command) else approval.model_copy(update={"folder": "."})


class SavedApprovals(CamelModel):
    """What the user has always allowed in one project."""

    model_config = ConfigDict(extra="forbid")

    project: str
    approvals: tuple[Approval, ...] = ()


def candidates(question: RuleQuery, findings: Sequence[Finding]) -> list[Approval]:
    """The approvals that might cover this call, the widest first."""
    from acp_server.policy.shell.prefixes import prefix_of

    caller = question.caller
    if caller.tool in _ALWAYS_ASKED:
        return []
    modes = _BY_PERMISSIVENESS[_BY_PERMISSIVENESS.index(caller.mode) :]
    if question.shell is None:
        return [] if caller.tool == SHELL else [Approval(tool=caller.tool, mcp_server=caller.mcp_server, modes=modes)]
    exact = Approval(tool=SHELL, command=question.args["command"].strip(), folder=question.folder, modes=modes)
    prefixes = dict.fromkeys(prefix_of(found.part) for found in findings if found.decision is Decision.ASK)
    if "" in prefixes or len("".join(prefixes)) > _LABEL_ROOM:
        return [exact]
    return [Approval(tool=SHELL, command_prefixes=tuple(prefixes), modes=modes), exact]


class Approvals(ProjectRecord[SavedApprovals]):
    def __init__(self, folder: Path, project: Path) -> None:
        super().__init__(SavedApprovals, folder, project)
        self._for_conversation: list[Approval] = []

    def conversation_rules(self) -> list[Rule]:
        return [approval.rule("approved in this conversation") for approval in self._for_conversation]

    def saved_rules(self) -> list[Rule]:
        """The saved approvals as rules. Raises `ConfigError`."""
        usable = filter(None, map(_with_a_folder, self._saved()))
        return [approval.rule(f"approved for this project, in {self.path}") for approval in usable]

    def remember(self, approval: Approval) -> None:
        self._for_conversation.append(approval)

    def save(self, approval: Approval) -> None:
        """Raises `ConfigError`."""
        kept = [old for old in self._saved() if old.folder or not old.command or old.command != approval.command]
        saved = SavedApprovals(project=self.project, approvals=tuple(dict.fromkeys([*kept, approval])))
        text = saved.model_dump_json(by_alias=True, exclude_defaults=True, indent=2)
        with faults_in(self.path):
            write_atomically(self.path, f"{text}\n".encode(), private=True)

    def forget(self) -> None:
        self._for_conversation.clear()
        super().forget()

    def _saved(self) -> Sequence[Approval]:
        return saved.approvals if (saved := self.read()) else ()
