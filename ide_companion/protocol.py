"""The messages of the companion protocol: Gemini CLI's, and our five tools.

Paths are absolute. In our tools, text has LF line ends and no BOM.
"""

from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

MAX_BUFFER_CHARACTERS = 20 * 1024 * 1024
MAX_MESSAGE_BYTES = 256 * 1024 * 1024  # a result holds its text twice, and JSON's escapes multiply it
MAX_WAIT_MS = 3000
MAX_SELECTION_CHARACTERS = 16 * 1024
MAX_RECENT_FILES = 10

CONTEXT_UPDATE = "ide/contextUpdate"
SAVE_REQUEST = "acpServer/save"  # from the bridge to an editor that offers it, since LSP has no way to save


class Message(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, frozen=True, defer_build=True)

    def wire(self) -> dict[str, Any]:
        return self.model_dump(by_alias=True, exclude_none=True)


class Cursor(Message):
    """Both count from 1."""

    line: int
    character: int


class OpenFile(Message):
    path: str
    timestamp: float
    is_active: bool | None = None
    cursor: Cursor | None = None
    selected_text: str | None = None


class WorkspaceState(Message):
    open_files: list[OpenFile] = Field(default=[])
    is_trusted: bool | None = None


class IdeContext(Message):
    workspace_state: WorkspaceState | None = None


class Nothing(Message):
    pass


class FileParams(Message):
    file_path: str


class DirtyBuffer(Message):
    file_path: str
    version: int


class DirtyBuffers(Message):
    buffers: list[DirtyBuffer]


class BufferState(Message):
    """The other fields are present when `open` is true."""

    open: bool
    text: str | None = None
    version: int | None = None
    dirty: bool | None = None


class EditParams(FileParams):
    """`text` is the buffer's whole new text."""

    version: int
    text: str


class EditResult(Message):
    """`version` is the buffer's now, if it is open."""

    applied: bool
    version: int | None = None


class SaveParams(FileParams):
    version: int


class SaveResult(Message):
    """`saved` is false if the buffer is closed, or has left that version."""

    saved: bool


class DiagnosticsParams(FileParams):
    """`waitMs` is how long to wait for them to change after the last edit."""

    wait_ms: int | None = Field(default=None, ge=0, le=MAX_WAIT_MS)


class Diagnostic(Message):
    """`line` and `column` count from 1."""

    line: int
    column: int
    severity: Literal["error", "warning", "information", "hint"]
    message: str
    source: str | None = None


class Diagnostics(Message):
    diagnostics: list[Diagnostic]


P = TypeVar("P", bound=Message)
R = TypeVar("R", bound=Message)


@dataclass(frozen=True)
class Tool(Generic[P, R]):
    name: str
    description: str
    params: type[P]
    result: type[R]


LIST_DIRTY_BUFFERS = Tool("listDirtyBuffers", "List the buffers that have unsaved changes.", Nothing, DirtyBuffers)
READ_BUFFER = Tool("readBuffer", "Read an open buffer, with its version.", FileParams, BufferState)
APPLY_EDIT = Tool("applyEdit", "Change a buffer that is still at this version, without saving.", EditParams, EditResult)
SAVE_BUFFER = Tool("saveBuffer", "Save a buffer that is still at this version.", SaveParams, SaveResult)
GET_DIAGNOSTICS = Tool("getDiagnostics", "List a file's errors and warnings.", DiagnosticsParams, Diagnostics)
