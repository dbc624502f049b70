"""A file that is dropped on a terminal arrives as its path, pasted as a shell would read it."""

import os
import shlex
from pathlib import Path

from acp_server.base.file_uris import path_in
from acp_server.base.media import is_media_name

_LONGEST = 20_000


def with_media_mentioned(pasted: str) -> str:
    """Nothing but paths of images and the like becomes mentions, which attach them. Anything else stays as it is."""
    for words in ([pasted.strip().strip('"')], _words(pasted)):  # some terminals quote nothing
        paths = [path_in(word) or word for word in words]
        if paths and all(map(_is_media, paths)):
            return "".join(f'@"{path}" ' for path in paths)
    return pasted


def _words(pasted: str) -> list[str]:
    try:
        return shlex.split(pasted) if len(pasted) <= _LONGEST else []
    except ValueError:
        return []


def _is_media(path: str) -> bool:
    can_be_mentioned = not set(path) & set('"\n\0')
    return can_be_mentioned and os.path.isabs(path) and is_media_name(Path(path)) and os.path.isfile(path)
