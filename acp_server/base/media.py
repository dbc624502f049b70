"""The images, PDFs and audio that a model takes as they are. Pure."""

import re
from pathlib import Path

MAX_MEDIA_BYTES = 20 * 1024 * 1024

_SUFFIXES = frozenset(
    {
        ".png",
        ".jpg",
        ".jpeg",
        ".webp",
        ".heic",
        ".heif",
        ".pdf",
        ".wav",
        ".mp3",
        ".aif",
        ".aiff",
        ".aac",
        ".ogg",
        ".flac",
    }
)
_SIGNATURES = {
    "image/png": rb"\x89PNG",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/webp": rb"RIFF....WEBP",
    "image/heic": rb"....ftyphe[iv][cxms]",
    "image/heif": rb"....ftypm[is]f1",
    "audio/wav": rb"RIFF....WAVE",
    "audio/aiff": rb"FORM....AIF[FC]",
    "audio/aac": rb"\xff[\xf0\xf1\xf8\xf9]|ADIF",
    "audio/mp3": rb"ID3|\xff[\xe2-\xff]",
    "audio/ogg": rb"OggS",
    "audio/flac": rb"fLaC",
    "application/pdf": rb".{0,1024}?%PDF-",
}


def is_notebook_name(path: Path) -> bool:
    return path.suffix.lower() == ".ipynb"


def is_media_name(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES


def media_type(data: bytes) -> str | None:
    """By content, not name: a mislabelled file would stay in the history and could fail every later request."""
    return next((mime for mime, signature in _SIGNATURES.items() if re.match(signature, data, re.DOTALL)), None)
