"""The one kind of exception that leaves the workspace."""

from collections.abc import Sequence

from acp_server.workspace.seen import ShownText


class FileError(Exception):
    """A file that cannot be read or changed. The message, written for the model, gives the cause and the way out."""

    def __init__(self, message: str, *, excerpt: str = "", seen: Sequence[ShownText] = ()) -> None:
        """Lines quoted from the file go in `excerpt`, so that a model that may not read it is spared them."""
        super().__init__(message)
        self.excerpt = excerpt
        self.seen = seen  # what the model learns from it, with its excerpt


class MissingFileError(FileError):
    """Neither the editor nor the disk has the file."""


class BinaryFileError(FileError):
    """The file is not text."""


class OvertakenError(FileError):
    """The file changed between the read and the write, so nothing was written."""


class UnreadBufferError(FileError):
    """The editor failed a read, so whether the file holds unsaved text is not known."""


class PartlyRevertedError(FileError):
    """A rewind changed the file, and could not finish."""
