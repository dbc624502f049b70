"""Log entries that let the agent's changes be undone. A change is logged before it is made, and its outcome after."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

from acp_server.base.values import value_type
from acp_server.workspace.ports import DraftCause, DraftRecord


@value_type
class Splice:
    """The lines from `start` up to `end`, counted from 0, become `text`."""

    start: int
    end: int
    text: str | None  # None is no lines at all
    escaped: bool = False  # with backslashes, since JSON cannot hold bytes that are not UTF-8
    #: What `text` leaves out because the old lines have it: where it goes in `text`, and its start and end in them.
    kept: Sequence[tuple[int, int, int]] = ()


@value_type
class FileChanged:
    """The text as the user saw it just before and just after one of the agent's writes.

    `before` makes its text of an empty one or, if `continues`, of what the path's last such entry left. It is None if
    there was no file. `after` makes its text of `before`'s.
    """

    path: Path
    before: Sequence[Splice] | None
    after: Sequence[Splice]
    continues: bool
    checksum: int  # of both texts, so that a damaged record is never written to a file
    is_intent: bool = False  # until a `ChangeEnded` answers it, nobody knows whether it was made
    discards: bool = False  # no write: `before` is the unsaved text of a file that is being removed
    new_folders: int = 0  # how many of the folders above it, from the inside out, did not exist
    type: Literal["file_changed"] = "file_changed"


@value_type
class Packed:
    data: str  # zlib, then Base64
    mode: int


@value_type
class FileSwapped:
    """`delete_file` or a rewind removed a file, or put exact bytes in it. None is no file."""

    path: Path
    before: Packed | None
    after: Packed | None
    is_intent: bool = False
    type: Literal["file_swapped"] = "file_swapped"


@value_type
class FileMoved:
    """The intent to give a file, link or folder another name."""

    source: Path
    destination: Path
    made: Sequence[Path] = ()  # the folders that were made for it, from the inside out
    undoes: int | None = None  # the place of the move that this one takes back
    type: Literal["file_moved"] = "file_moved"


@value_type
class FileLost:
    """`delete_file` removed what no checkpoint can hold."""

    path: Path
    type: Literal["file_lost"] = "file_lost"


@value_type
class LeftBuffer:
    path: Path
    text: str  # its digest


@value_type
class BuffersLeft:
    """These files were moved or deleted. While the editor's buffer for one holds this text, it is no file."""

    buffers: Sequence[LeftBuffer]
    type: Literal["buffers_left"] = "buffers_left"


@value_type
class ChangeEnded:
    """The outcome of the intent at this place in the log."""

    intent: int
    landed: bool | None  # None if reading the file back did not tell
    type: Literal["change_ended"] = "change_ended"


@value_type
class ShadowFile:
    blob: str  # the name of its content in the conversation's checkpoint folder; empty for a folder
    mode: int  # with the type's bits for a link or a folder, and without for a file


@value_type
class ShadowChange:
    path: Path
    before: ShadowFile | None
    after: ShadowFile | None


@value_type
class Move:
    source: Path
    destination: Path


@value_type
class Head:
    """Where a git work tree stood."""

    top: Path
    commit: str
    branch: str  # empty if detached


@value_type
class CommandStarted:
    """Until a `CommandEnded` answers it, the command's changes are not on record."""

    head: Head | None = None  # for a command that runs git
    is_job: bool = False  # the rest of a background job, whose start has its own pair of entries
    type: Literal["command_started"] = "command_started"


@value_type
class CommandEnded:
    changes: Sequence[ShadowChange]
    moves: Sequence[Move] = ()  # of what no checkpoint holds, such as an ignored folder
    missed: Sequence[Path] = ()  # changed, made or removed with no copy
    unrecorded: int = 0  # the files that it created, if they were too many to list
    saves: Sequence[ShadowChange] = ()  # the changes meanwhile that were taken for the user's
    is_job: bool = False
    type: Literal["command_ended"] = "command_ended"


@value_type
class RewindStarted:
    """What follows, up to the next prompt, is the work of a rewind."""

    paths: Sequence[Path] = ()  # that are to go back
    type: Literal["rewind_started"] = "rewind_started"


@value_type
class RewindEnded:
    """The user has been told how the last rewind went."""

    type: Literal["rewind_ended"] = "rewind_ended"


@value_type
class FileReverted:
    """The changes to this file at the places `undone` were taken back by those at the places `by`."""

    path: Path
    undone: Sequence[int]
    by: Sequence[int]
    type: Literal["file_reverted"] = "file_reverted"


@value_type
class Settled:
    """Lines of the change to `path` at `place`, by their indexes in its old and new texts. With none, all of it."""

    path: Path
    place: int
    removed: Sequence[int] = ()
    added: Sequence[int] = ()

    @property
    def is_whole(self) -> bool:
        return not (self.removed or self.added)


@value_type
class ChangesSettled:
    """The user has reviewed these: kept them, or undone them by the changes at the places `by`."""

    parts: Sequence[Settled]
    by: Sequence[int] = ()
    type: Literal["changes_settled"] = "changes_settled"


@value_type
class Relocated:
    """The entries before this one were made with the project in the folder `source`, and those after it in `root`."""

    source: str
    root: str
    type: Literal["relocated"] = "relocated"


@value_type
class DraftChanged:
    """These paths of the draft are now as given. Like files, they stay so when only the conversation is rewound."""

    files: Sequence[DraftRecord]
    cause: DraftCause = "edit"
    type: Literal["draft_changed"] = "draft_changed"


@value_type
class DraftSettling:
    """An `/apply` or a `/discard` begins, which a rewind can go back to. It has ended once the model is told."""

    command: str
    type: Literal["draft_settling"] = "draft_settling"


@value_type
class DraftChecked:
    """A command ran to its end in the draft."""

    line: str  # cut short, and with no known secret
    passed: bool | None  # None if the exit code is that of something later in the line
    is_check: bool  # it looks like a test, a linter or a build
    type: Literal["draft_checked"] = "draft_checked"


@value_type
class SubdraftChanged:
    """The same for a subagent's own draft, which at its first entry is a copy of the conversation's."""

    name: str
    files: Sequence[DraftRecord]
    has_joined: bool = False  # the conversation's, and so has ended
    type: Literal["subdraft_changed"] = "subdraft_changed"


def fold_draft(entries: Iterable[object], draft: dict[Path, DraftRecord]) -> dict[Path, DraftRecord]:
    """Bring `draft` to what it holds after these entries, and return it."""
    return fold_records((each for entry in entries if isinstance(entry, DraftChanged) for each in entry.files), draft)


def fold_records(records: Iterable[DraftRecord], draft: dict[Path, DraftRecord]) -> dict[Path, DraftRecord]:
    for record in records:
        draft.pop(record.path, None)  # so that the latest comes last
        if record.base != record.now:
            draft[record.path] = record
    return draft


Checkpoint = (
    FileChanged
    | FileSwapped
    | FileMoved
    | FileLost
    | BuffersLeft
    | ChangeEnded
    | CommandStarted
    | CommandEnded
    | RewindStarted
    | RewindEnded
    | FileReverted
    | ChangesSettled
    | Relocated
    | DraftChanged
    | DraftSettling
    | DraftChecked
    | SubdraftChanged
)
