"""Settings, policies and hook scripts as they were before a command, until the user accepts what it made of them.

The files themselves are left alone, since git may have put them there. Whoever loads one reads it through here. The
records are in the state folder, so they bind every session, and outlast a server that is killed.
"""

import json
import os
import secrets
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from acp_server.base.private_files import PRIVATE_FOLDER, write_atomically
from acp_server.base.values import value_type
from acp_server.config import files
from acp_server.config.files import ConfigError
from acp_server.config.paths import real_path, state_dir
from acp_server.config.place_names import names_in


@value_type
class Change:
    path: Path
    before: str | None  # None where there is no such file
    after: str | None


@value_type
class _Record:
    file: Path
    texts: Mapping[Path, str | None]
    folders: Sequence[Path]  # of policies: a file in one that `texts` lacks is new

    def covering(self) -> dict[Path, str | None]:
        return dict.fromkeys(file for folder in self.folders for file in _policies_in(folder)) | dict(self.texts)

    def changes(self) -> list[Change]:
        found = (Change(path, before, _on_disk(path)) for path, before in self.covering().items())
        return [change for change in found if change.before != change.after]

    def save(self) -> None:
        texts = {str(path): text for path, text in self.texts.items()}
        written = {"version": 1, "texts": texts, "folders": list(map(str, self.folders))}
        write_atomically(self.file, json.dumps(written).encode(), private=True, durable=False)


def signal_path() -> Path:
    """A file that is written whenever a change is let through, for loaders to watch."""
    return _folder() / "released"


def holding_test() -> Callable[[], bool]:
    """Gives a test of whether any change is held, quick enough for every step."""
    folder = _folder()
    return lambda: any(name.endswith(".json") for name in names_in(folder))


def read_text(path: Path) -> str | None:
    """A file's text as it was before any change that the user has not accepted."""
    for held, text in _held().items():
        if _same(held, path):
            return text
    return files.read_text(path)


def exists(path: Path) -> bool:
    """Whether `read_text` would find a file."""
    return next((text is not None for held, text in _held().items() if _same(held, path)), os.path.isfile(path))


def files_in(folder: Path, on_disk: Iterable[Path]) -> list[Path]:
    """The folder's files, without those that a command made and with those that it removed."""
    held = {folder / path.name: text for path, text in _held().items() if _same(path.parent, folder)}
    return sorted(path for path in {*on_disk, *held} if held.get(path, "") is not None)


def is_changed(path: Path) -> bool:
    return any(_same(held, path) and text != _on_disk(held) for held, text in _held().items())


@contextmanager
def holding(places: Iterable[Path]) -> Iterator[None]:
    """Hold back changes to these files or folders of policies, which need not exist, while a command runs."""
    from filelock import FileLock

    places = list(dict.fromkeys(places))
    folders = [place for place in places if place.name != ".env" and not os.path.isfile(place) and not place.suffix]
    texts = {}
    for path in [*places, *(file for folder in folders for file in files_in(folder, _policies_in(folder)))]:
        with suppress(ConfigError):  # a folder; or a file that its loader goes on calling broken
            texts[path] = read_text(path)
    _folder().mkdir(mode=PRIVATE_FOLDER, parents=True, exist_ok=True)
    record = _Record(_folder() / f"{secrets.token_hex(8)}.json", texts, folders)
    try:
        with FileLock(record.file.with_suffix(".lock"), thread_local=False):
            record.save()
            yield
    finally:
        if ended := _read(record.file):
            _narrow(ended)


def waiting() -> list[Change]:
    """What commands have changed, in any project. Blocks briefly."""
    from filelock import FileLock, Timeout

    found: dict[Path, Change] = {}
    for record in _records():
        found |= {change.path: change for change in record.changes()}
        with suppress(Timeout), FileLock(record.file.with_suffix(".lock"), blocking=False):
            _narrow(record)
    return list(found.values())


def release(changes: Iterable[Change]) -> None:
    """Let these changes take effect, as they were shown. Raises `OSError`."""
    accepted = {change.path: change.after for change in changes}
    for record in _records():
        if shared := {path: accepted[path] for path in record.covering().keys() & accepted.keys()}:
            _Record(record.file, {**record.texts, **shared}, record.folders).save()
    waiting()
    write_atomically(signal_path(), secrets.token_hex(8).encode(), private=True)


def _narrow(record: _Record) -> None:
    """Its command is over, so whatever else changes from now on is the user's doing."""
    if not (texts := {change.path: change.before for change in record.changes()}):
        record.file.unlink(missing_ok=True)
    elif record.folders or texts != record.texts:
        _Record(record.file, texts, ()).save()
    record.file.with_suffix(".lock").unlink(missing_ok=True)


def _folder() -> Path:
    return state_dir() / "held"


def _held() -> dict[Path, str | None]:
    """Records agree where they overlap, since each is made from what the others let through."""
    return {path: text for record in _records() for path, text in record.covering().items()}


def _records() -> list[_Record]:
    return list(filter(None, map(_read, _folder().glob("*.json"))))


def _read(file: Path) -> _Record | None:
    try:
        written = json.loads(file.read_bytes())
    except (OSError, ValueError):  # its command has just ended, or the machine lost power as it began
        return None
    return _Record(
        file, {Path(name): text for name, text in written["texts"].items()}, [*map(Path, written["folders"])]
    )


def _same(one: Path, other: Path) -> bool:
    return one == other or (one.name == other.name and real_path(one) == real_path(other))


def _policies_in(folder: Path) -> list[Path]:
    return [file for file in folder.glob("*") if file.suffix.lower() == ".toml"]


def _on_disk(path: Path) -> str | None:
    try:
        return None if os.path.isdir(path) else files.read_text(path)
    except ConfigError as error:
        return str(error)
