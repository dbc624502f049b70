"""The stored form of a conversation: a header line, then one line of JSON for each entry. Pure.

It follows the `Entry` union, so a new kind of entry needs no code here. Lines are ASCII, which lets a lone surrogate,
and so a byte that is not UTF-8, come back as it was.
"""

import dataclasses
import functools
import json
import re
from collections.abc import Callable, Iterable
from enum import Enum
from pathlib import PurePath
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from acp_server.base.values import value_type
from acp_server.conversations.checkpoints import Checkpoint
from acp_server.conversations.entries import Entry, Noted
from acp_server.conversations.old_media import BlobOnDisk

VERSION = 1
_LONGEST_GAP = 100_000  # beyond it, the number itself is what is damaged
_MOSTLY_EMPTY = ("seen", "again")  # fields that are stored only when they hold something
_TIMED = re.compile(rb'\{"n":(\d{1,9}),"at":(\d{1,13}),')
_LOST = Noted("A damaged record of this conversation was passed over here.")

Rewrite = Callable[[str], str]


@value_type
class Header:
    """The first line."""

    cwd: str
    version: Literal[1] = 1


class Record(BaseModel):
    """Each later line. `n` is the entry's place in the log, from 0."""

    model_config = ConfigDict(defer_build=True)

    n: int
    at: int | None = Field(default=None, description="When it was logged, in milliseconds since 1970. A copy has none.")
    entry: Annotated[Entry, Field(discriminator="type")]


def header_line(header: Header) -> bytes:
    return _line(plain(header, str))


def entry_line(place: int, entry: Entry, hide: Rewrite = str, at: int | None = None) -> bytes:
    """`hide` takes secrets out of all but checkpoints, which must restore a file exactly."""
    when = {} if at is None else {"at": at}
    return _line({"n": place, **when, "entry": plain(entry, str if isinstance(entry, Checkpoint) else hide)})


def decode(lines: Iterable[bytes]) -> list[Entry]:
    """The entries of the lines after the header.

    A record that a kill tore is left out. One that was damaged later becomes a note, so that places stay true.
    """
    entries: list[Entry] = []
    for line in lines:
        try:
            record = Record.model_validate(json.loads(line))
        except (ValueError, RecursionError):
            continue
        if 0 <= (missing := record.n - len(entries)) <= _LONGEST_GAP:
            entries += [*[_LOST] * missing, record.entry]
    return entries


def times_in(lines: Iterable[bytes]) -> dict[int, float]:
    """When each entry was logged, in seconds since 1970 and by its place, for those that say."""
    return {int(found[1]): int(found[2]) / 1000 for found in map(_TIMED.match, lines) if found}


def rewritten(entry: Entry, rewrite: Rewrite) -> Entry:
    """The entry with each of its texts rewritten. A checkpoint stays as it is."""
    return entry if isinstance(entry, Checkpoint) else _entry_reader().validate_python(plain(entry, rewrite))


@functools.cache
def _entry_reader() -> TypeAdapter[Entry]:
    return TypeAdapter(Annotated[Entry, Field(discriminator="type")])


def plain(value: Any, rewrite: Rewrite) -> Any:
    """The value as JSON has it, with each of its texts rewritten."""
    match value:
        case Enum():
            return value.value
        case str():
            return rewrite(value)
        case None | int() | float():
            return value
        case list() | tuple() | set() | frozenset():
            return [plain(item, rewrite) for item in value]
        case dict() | BlobOnDisk():
            return {key: plain(item, rewrite) for key, item in value.items()}
        case PurePath():
            return str(value)
        case _ if dataclasses.is_dataclass(value):
            fields = ((name, item) for name, item in vars(value).items() if item or name not in _MOSTLY_EMPTY)
            return {name: item if name == "type" else plain(item, rewrite) for name, item in fields}
    return value


def _line(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode() + b"\n"
