"""What a tool is: a declaration for the model, and an invocation that can describe, preview and run itself."""

import functools
import importlib
import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import field, replace
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from acp_server.agent.parameter_schemas import schema_for
from acp_server.base.display import Block, Diff, Kind, Location, Markdown
from acp_server.base.markdown import code
from acp_server.base.media import is_notebook_name
from acp_server.base.values import value_type
from acp_server.config.validation import explain
from acp_server.models.wire import Blob, Json
from acp_server.workspace.merge import first_changed_line
from acp_server.workspace.numbering import unnumbered
from acp_server.workspace.seen import ShownText
from acp_server.workspace.view import Applied, View

if TYPE_CHECKING:
    from acp_server.agent.agent import Agent

#: Replaces what a running call's card shows.
Show = Callable[[Sequence[Block]], None]
#: Gives a file's text, or None if there is no such file. Raises `FileError`.
TextOf = Callable[[Path], Awaitable[str | None]]


class ToolError(Exception):
    """A call that cannot be carried out. The model gets the message, so it names the cause and the way out."""

    def __init__(self, message: str, *, shown: str = "") -> None:
        super().__init__(message)
        self.shown = shown  # Markdown for the card, where the message would speak of the user to their face


@value_type
class Result:
    text: str  # for the model
    blocks: Sequence[Block] = ()  # for the user
    media: Sequence[Blob] = ()
    failed: bool = False
    seen: Sequence[ShownText] = ()  # what `text` shows of files. Whoever cuts or replaces the text leaves it out
    output: str | None = None  # of a program that ran, then how it failed if it did; with no notes for the model
    notes: str = ""  # what `text` tells the model besides `output`
    is_numbered: bool = False  # `text` has each line of a file after its number

    @property
    def plain_text(self) -> str:
        """`text` with files' lines as the files have them, for a hook or a template."""
        return unnumbered(self.text) if self.is_numbered else self.text

    def with_notes(self, notes: Sequence[str], gap: str = "\n") -> Self:
        """The same result, with these lines for the model at its end."""
        if not (added := "\n".join(notes)):
            return self
        return replace(self, text=self.text + gap + added, notes=f"{self.notes}\n{added}" if self.notes else added)


def edit_result(path: Path, name: str, applied: Applied) -> Result:
    if applied.before is None:
        summary = f"Created {name}."
    elif applied.before == applied.after:
        summary = f"{name} already has this text."
    elif is_notebook_name(path):  # a read numbers the lines of its cells, not those of its JSON
        summary = f"Changed {name}."
    else:
        summary = f"Changed {name}, from line {first_changed_line(applied.before, applied.shown)}."
    text = "\n".join(filter(None, [summary, applied.note]))
    blocks: list[Block] = [Diff(path, applied.before, applied.shown)]
    if applied.kept:
        text += f" The other is kept in {applied.kept}"
        blocks.append(kept_copy(applied.kept))
    return Result(text, blocks, seen=[applied.seen])


def kept_copy(copy: Path) -> Markdown:
    return Markdown(f"The disk held another version of this file. It is kept in {code(str(copy))}.")


@value_type
class Reach:
    edits: Sequence[Path] = ()  # made or removed; the rules and hooks for edits apply to each
    reads: Sequence[Path] = ()  # whose text goes under another name; the rules for reading them apply
    secrets: str = ""  # a sentence, if it would show, move or overwrite secrets. That asks in every mode
    equivalents: "Sequence[Equivalent]" = ()  # if there are any, the rules and hooks for each stand for the call's


@value_type
class Equivalent:
    """A call of a plain file tool that would do one part of another call's work."""

    tool: str
    args: Json
    paths: Sequence[Path]
    reach: Reach = field(default_factory=Reach)


@value_type
class Proposal:
    """What a call makes of one file's text. None is no file."""

    path: Path
    before: str | None
    after: str | None
    moved_from: Path | None = None  # which has a proposal of its own, to be gone


@value_type
class CallContext:
    """What the gate tells an invocation about its call."""

    agent: "Agent"  # who makes it
    show: Show
    is_withheld: Callable[[Path], bool]  # whether a file that the call comes upon must stay out of its result
    was_approved: bool = False  # whether the user said yes to this very call; known in `run` only


class Params(BaseModel):
    """A tool's parameters. The model reads each field's `description`."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Invocation(ABC):
    """One call. Making it does no I/O. Any step may raise `ToolError` or `FileError`."""

    @property
    @abstractmethod
    def title(self) -> str:
        """One line of plain text."""

    @property
    def locations(self) -> Sequence[Location]:
        """Files for the editor to follow. Read again after `prepare`."""
        return ()

    @property
    def paths(self) -> Sequence[Path]:
        """Every file or folder that the call reaches, for the policy to judge."""
        return [location.path for location in self.locations]

    async def reach(self) -> Reach:
        """What the policy must know besides `paths`. Asked for after `prepare`."""
        return Reach()

    async def prepare(self, context: CallContext) -> Sequence[Block]:
        """Work out what the user is to approve. Changes nothing."""
        return ()

    @property
    def proposals(self) -> Sequence[Proposal]:
        """The texts that the call would write, for plug-ins to check. Known after `prepare`."""
        return ()

    async def foresee(self, text_of: TextOf) -> Sequence[Proposal]:
        """What `proposals` would be if the files held these texts, as they will once earlier calls have run."""
        return ()

    def alter(self, text: str) -> None:
        """The user approved this text in place of the one that `prepare` proposed."""
        raise ToolError("Not run: the user altered the proposal, and this call cannot take an altered one.")

    @abstractmethod
    async def run(self, context: CallContext) -> Result: ...


@value_type
class Tool:
    name: str
    kind: Kind
    declare: Callable[[], Json]
    invoke: Callable[[Json, View], Invocation]
    aliases: Sequence[str] = ()
    concurrent: bool = field(default=False, kw_only=True)  # adjacent calls of it run together, as reads do
    mcp_server: str | None = None
    mcp_tool: str | None = None  # the server's own name for it
    annotations: Mapping[str, Any] = field(default_factory=dict, hash=False)
    runs_unasked: bool = field(default=False, kw_only=True)  # see `define`
    edits_by_path: bool = field(default=False, kw_only=True)  # its calls are `FileChanges`, in `changes.py`
    instead_of: str = field(default="", kw_only=True)  # a tool for the same job; a model is offered one of the two


P = TypeVar("P", bound=Params)


def define(
    name: str,
    kind: Kind,
    params: type[P],
    invocation: Callable[[P, View], Invocation],
    aliases: Sequence[str] = (),
    *,
    description: str = "",
    runs_unasked: bool = False,
) -> Tool:
    """A built-in tool. Without a `description`, the model is given `descriptions/NAME.md` of its feature's folder.

    A tool in its feature's `TOOLS` gets a default rule: to allow it in every mode if it `runs_unasked`, or else to ask.
    """

    @functools.cache
    def declare() -> Json:
        feature = ".".join(params.__module__.split(".")[:3])
        text = description or (resources.files(feature) / "descriptions" / f"{name}.md").read_text(encoding="utf-8")
        return {"name": name, "description": text.strip(), "parametersJsonSchema": schema_for(params)}

    def invoke(args: dict[str, Any], view: View) -> Invocation:
        try:
            valid = params.model_validate(_given(args))
        except ValidationError as error:
            known = ", ".join(about.alias or key for key, about in params.model_fields.items())
            raise ToolError(f"Bad arguments for {name}: {explain(error)}. Its parameters are: {known}.") from None
        return invocation(valid, view)

    return Tool(name, kind, declare, invoke, aliases, runs_unasked=runs_unasked)


def tools_in(package: str) -> list[Tool]:
    """Every tool at the top level of the package's modules, which this imports. Those that only look come first."""
    found = pkgutil.iter_modules(importlib.import_module(package).__path__, f"{package}.")
    modules = (importlib.import_module(module.name) for module in found if not module.ispkg)
    values = (value for module in modules for value in vars(module).values())
    tools = {value.name: value for value in values if isinstance(value, Tool)}
    return sorted(tools.values(), key=lambda tool: list(Kind).index(tool.kind))


def _given(args: Json) -> Json:
    """Models send null for "not given". Gemini CLI adds `wait_for_previous` to every tool; our gate keeps the order."""
    return {key: value for key, value in args.items() if value is not None and key != "wait_for_previous"}
