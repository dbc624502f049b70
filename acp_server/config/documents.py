"""Reading and writing JSON files that have a pydantic model. Every failure is a `ConfigError`."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import BaseModel, ValidationError

from acp_server.base.private_files import write_atomically
from acp_server.config.files import ConfigError, parse_json_object, read_json_object, read_text
from acp_server.config.validation import explain

MAX_RECORD_BYTES = 100_000_000  # a seal has an entry for each file of its extension

AnyModel = TypeVar("AnyModel", bound=BaseModel)


@contextmanager
def faults_in(path: Path) -> Iterator[None]:
    """Turns what the disk or a model refuses into a `ConfigError` that names the file."""
    try:
        yield
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}.") from error
    except ValidationError as error:
        raise ConfigError(f"{path}: {explain(error)}.") from None


def read_written(model: type[AnyModel], path: Path) -> AnyModel | None:
    """A file that people edit. A null counts as absent."""
    if (text := read_text(path)) is None:
        return None
    with faults_in(path):
        return model.model_validate({k: v for k, v in parse_json_object(text, path).items() if v is not None})


def read_record(model: type[AnyModel], path: Path) -> AnyModel | None:
    """A file that only we write."""
    text = read_text(path, limit=MAX_RECORD_BYTES)
    with faults_in(path):
        return None if text is None else model.model_validate_json(text)


class ProjectRecord(Generic[AnyModel]):
    """What is kept about a project outside it, so that a repository cannot bring its own."""

    def __init__(self, model: type[AnyModel], folder: Path, project: Path) -> None:
        self._model, self.project = model, os.path.realpath(project)
        self.path = folder / f"{hashlib.sha256(os.fsencode(self.project)).hexdigest()[:32]}.json"

    def read(self) -> AnyModel | None:
        """Afresh, since another session may have written it."""
        with faults_in(self.path):
            return self._model.model_validate(data) if (data := read_json_object(self.path)) else None

    def forget(self) -> None:
        with faults_in(self.path):
            self.path.unlink(missing_ok=True)


def write_json(path: Path, value: object, *, private: bool = False) -> None:
    if isinstance(value, BaseModel):
        value = value.model_dump(mode="json", by_alias=True, exclude_none=True)
    write_text(path, json.dumps(value, indent=2) + "\n", private=private)


def write_text(path: Path, text: str, *, private: bool = False) -> None:
    try:
        write_atomically(path, text.encode(), private=private)
    except OSError as error:
        raise ConfigError(f"{path} could not be written: {error.strerror}.") from error
