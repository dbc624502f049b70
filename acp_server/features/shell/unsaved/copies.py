"""Between a buffer's text and the bytes that saving it would give. Pure."""

from acp_server.workspace import encoding
from acp_server.workspace.disk import DiskFile


def as_saved(text: str, saved: DiskFile | None, buffer: str) -> bytes | None:
    """The text in the file's encoding, BOM and line ends. None for a legacy encoding, which only the editor knows."""
    if saved and encoding.surrogates(saved.text):
        read_as = encoding.as_the_editor_reads(saved.text, text)
        stored = dict(zip(read_as.split("\n"), saved.text.split("\n"), strict=True))
        lines = text.split("\n")
        if not all(line.isascii() or line in stored for line in lines):
            return None
        text = "\n".join(stored.get(line, line) for line in lines)
    try:
        raw = encoding.restyle(text, saved.raw if saved else buffer)
        return raw.encode(saved.codec if saved else "utf-8", "surrogateescape")
    except UnicodeEncodeError:
        return None


def as_buffer(data: bytes, before: str) -> str | None:
    """The text of a copy that held `before`. None if it is no longer text that an editor could be sent."""
    if (decoded := encoding.decode(data)) is None:
        return None
    text = encoding.as_the_editor_reads(encoding.normalise(decoded[0]), before)
    return None if encoding.surrogates(text) else text
