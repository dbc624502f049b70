"""How a tool call looks to the user, in terms that every front end can render and the log can store."""

from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import Literal

from acp_server.base.values import value_type


class Kind(StrEnum):
    READ = "read"
    SEARCH = "search"
    EDIT = "edit"
    MOVE = "move"
    DELETE = "delete"
    EXECUTE = "execute"
    FETCH = "fetch"
    THINK = "think"
    OTHER = "other"

    @property
    def only_looks(self) -> bool:
        return self in (Kind.READ, Kind.SEARCH)

    @property
    def moves(self) -> bool:
        return self in (Kind.MOVE, Kind.DELETE)


@value_type
class Markdown:
    """Our own words. Anything from a file, a command or the model goes in `Verbatim`."""

    text: str
    type: Literal["markdown"] = "markdown"


@value_type
class Verbatim:
    text: str
    language: str = ""
    type: Literal["verbatim"] = "verbatim"


@value_type
class Diff:
    path: Path
    old: str | None  # None for a new file
    new: str
    type: Literal["diff"] = "diff"


@value_type
class Terminal:
    """One of the editor's terminals. It dies with the editor, so `output` stands in for it afterwards."""

    id: str
    output: str = ""
    type: Literal["terminal"] = "terminal"


Block = Markdown | Verbatim | Diff | Terminal


@value_type
class Location:
    path: Path
    line: int | None = None  # from 1


@value_type
class Card:
    """A tool call as the user sees it."""

    id: str
    tool: str
    kind: Kind
    title: str
    locations: Sequence[Location] = ()
    blocks: Sequence[Block] = ()
    in_draft: bool = False  # of a command
