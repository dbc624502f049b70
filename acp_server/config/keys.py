"""The sections as a flat table of dotted keys, and `Settings` built back from one. Pure."""

import functools
import json
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter
from pydantic.alias_generators import to_camel
from pydantic.fields import FieldInfo

from acp_server.base.values import value_type
from acp_server.config.sections.base import Mark, Merge, Section
from acp_server.config.settings import Settings

AnySection = TypeVar("AnySection", bound=Section)


@value_type
class Key:
    field: FieldInfo
    marks: frozenset[Mark]

    @property
    def merge(self) -> Merge | None:
        return next((item for item in self.field.metadata if isinstance(item, Merge)), None)

    def validate(self, value: object) -> Any:
        """The value as its key's type. Raises `ValidationError`."""
        return self._adapter.validate_python(value)

    @functools.cached_property
    def _adapter(self) -> TypeAdapter[Any]:
        return TypeAdapter(self.field.rebuild_annotation())


def _declared(section: type[Section], prefix: str, inherited: frozenset[Mark]) -> Iterator[tuple[str, Key]]:
    for name, field in section.model_fields.items():
        marks = inherited | {item for item in field.metadata if isinstance(item, Mark)}
        if isinstance(field.default, Section):
            yield from _declared(type(field.default), f"{prefix}{field.alias or to_camel(name)}.", marks)
        else:
            yield prefix + (field.alias or to_camel(name)), Key(field, marks)


KEYS: Mapping[str, Key] = dict(_declared(Settings, "", frozenset()))


def keys_under(name: str) -> list[str]:
    return [key for key in KEYS if key.startswith(f"{name}.")]


def build(section: type[AnySection], values: Mapping[str, Any], prefix: str = "") -> AnySection:
    """A section, from values that are already valid."""
    fields: dict[str, Any] = {}
    for name, field in section.model_fields.items():
        key = prefix + (field.alias or to_camel(name))
        if isinstance(field.default, Section):
            fields[name] = build(type(field.default), values, f"{key}.")
        elif key in values:
            fields[name] = values[key]
    return section.model_construct(**fields)


def needs_no_mention(key: str, value: object) -> bool:
    """Whether a key that we don't read is for Gemini CLI's terminal, or asks for what we do anyway."""
    quiet = _quiet_keys()
    if key in quiet["already"]:
        return json.dumps(quiet["already"][key]) == json.dumps(value)
    return any(key == name or key.startswith(f"{name}.") for name in quiet["terminal"])


def has_quiet_keys_under(name: str) -> bool:
    quiet = _quiet_keys()
    return any(key.startswith(f"{name}.") for key in (*quiet["terminal"], *quiet["already"]))


@functools.cache
def _quiet_keys() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("quiet_keys.toml").read_text(encoding="utf-8"))
