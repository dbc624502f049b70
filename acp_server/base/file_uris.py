"""The path in a `file:` URI, as any editor spells one. Pure."""

import ntpath
import posixpath
import re
import sys
from urllib.parse import unquote, urlsplit


def path_in(uri: str, *, windows: bool = sys.platform == "win32") -> str | None:
    """The absolute path, or None if the URI names no file that this system can reach."""
    try:
        parts = urlsplit(uri.replace("\\", "/") if windows else uri)
    except ValueError:
        return None
    host, path = unquote(parts.netloc), unquote(parts.path, errors="surrogateescape")
    if parts.scheme != "file" or "\0" in host + path:
        return None
    if windows:
        return _on_windows(host, path)
    return posixpath.normpath(path) if host in ("", "localhost") and path.startswith("/") else None


def _on_windows(host: str, path: str) -> str | None:
    # The drive comes as /c:/, or in the host's place.
    if on_a_drive := re.fullmatch(r"(?s)(?:localhost)?/*([A-Za-z])[:|](/.*)?", host + path):
        return ntpath.normpath(f"{on_a_drive[1].upper()}:{on_a_drive[2] or '/'}")
    share = f"//{host}{path}" if host else path
    return ntpath.normpath("//" + share.lstrip("/")) if re.match(r"//+[^/]+/[^/]", share) else None
