"""The one kind of exception that leaves the workspace."""


class FileError(Exception):
    """A file that cannot be read or changed. The message, written for the model, gives the cause and the way out."""

    def __init__(self, message: str, *, excerpt: str = "") -> None:
        """Lines quoted from the file go in `excerpt`, so that a model that may not read it is spared them."""
        super().__init__(message)
        self.excerpt = excerpt


class MissingFileError(FileError):
    """Neither the editor nor the disk has the file."""


class BinaryFileError(FileError):
    """The file is not text."""


class OvertakenError(FileError):
    """The buffer changed between the read and the write, so the editor refused the write."""
