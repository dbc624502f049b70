"""Logs go to stderr and to a private file, with secrets hidden."""

import logging
import sys
from logging.handlers import RotatingFileHandler

from acp_server import NAME
from acp_server.base.private_files import PRIVATE_FOLDER
from acp_server.base.redaction import Redactor
from acp_server.config.paths import log_dir

_MAX_LOG_BYTES = 5_000_000


class _Redacting(logging.Formatter):
    def __init__(self, redactor: Redactor) -> None:
        super().__init__("%(asctime)s %(process)d %(levelname)s %(name)s: %(message)s")
        self._redactor = redactor

    def format(self, record: logging.LogRecord) -> str:
        return self._redactor.hide(super().format(record))


def start_logging(redactor: Redactor, *, debug: bool, chatty: bool) -> None:
    """Unless `chatty`, stderr gets errors alone."""
    console = logging.StreamHandler(sys.stderr)
    console.setLevel(logging.NOTSET if chatty or debug else logging.ERROR)
    handlers: list[logging.Handler] = [console]
    try:
        log_dir().mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
        path = log_dir() / f"{NAME}.log"
        handlers.append(RotatingFileHandler(path, "a", _MAX_LOG_BYTES, 1, "utf-8", errors="backslashreplace"))
    except OSError as error:
        print(
            f"{NAME}: there will be no log file, since {log_dir()} cannot be written: {error.strerror}.",
            file=sys.stderr,
        )
    for handler in handlers:
        handler.setFormatter(_Redacting(redactor))
    logging.basicConfig(level=logging.WARNING, handlers=handlers, force=True)
    logging.getLogger("acp_server").setLevel(logging.DEBUG if debug else logging.INFO)
    logging.captureWarnings(True)
