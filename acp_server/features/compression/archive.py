"""Files that hold what was taken out of the history, where the model can read them. These calls block."""

import base64
import mimetypes
from collections.abc import Sequence
from pathlib import Path

from acp_server.base.private_files import PRIVATE_FOLDER, open_privately
from acp_server.base.redaction import Redactor
from acp_server.conversations.compaction import Cut, Shortened, digest
from acp_server.features.compression.clipping import HEAD_RATIO, characters_for, clip
from acp_server.features.compression.steps import Clip, Degrade, Loss


class Archive:
    """A full disk loses the file, never the turn."""

    def __init__(self, scratch: Path, redactor: Redactor) -> None:
        self._scratch, self._redactor = scratch, redactor

    def keep(self, text: str) -> str:
        """The path of a file with this text, or nothing if it could not be written."""
        return self._write(f"{digest(text)}.txt", self._redactor.hide_known(text).encode(errors="replace"))

    def clip(self, text: str, characters: int, head_ratio: float = HEAD_RATIO) -> str:
        # Hidden first: a key that the cut went through would no longer be recognised.
        return clip(self._redactor.hide_known(text), characters, head_ratio, _whereabouts(self.keep(text)))

    def take(self, losses: Sequence[Loss]) -> Shortened:
        return Shortened([self._take(loss) for loss in losses])

    def _take(self, loss: Loss) -> Cut:
        match loss:
            case Clip(exchange, text, tokens, head_ratio):
                return Cut(exchange, digest(text), self.clip(text, characters_for(tokens, text), head_ratio))
            case Degrade(exchange, blob):
                name, kind = digest(blob["data"]), blob["mimeType"]
                try:
                    path = self._write(name + (mimetypes.guess_extension(kind) or ""), base64.b64decode(blob["data"]))
                except ValueError:
                    path = ""
                return Cut(exchange, name, f"[An attachment ({kind}) was left out here. {_whereabouts(path)}]")

    def _write(self, name: str, data: bytes) -> str:
        path = self._scratch / f"context-{name}"
        try:
            self._scratch.mkdir(mode=PRIVATE_FOLDER, parents=True, exist_ok=True)
            path.unlink(missing_ok=True)  # a command may have left a link here
            with open(path, "xb", opener=open_privately) as file:
                file.write(data)
        except OSError:
            return ""
        return str(path)


def _whereabouts(path: str) -> str:
    return f"All of it is in {path}" if path else "It could not be saved."
