"""What sections are made of. The markers go in a field's `Annotated`."""

from enum import Enum, auto
from typing import Annotated

from pydantic import BeforeValidator, StringConstraints

from acp_server.config.validation import CamelModel


class Section(CamelModel):
    """A group of settings.

    Fields are validated one by one, as files name them, so no section's own validator is ever built.

    A field that holds a section has `Inner.model_construct()` as its default.
    """


class Merge(Enum):
    """How a higher layer's value meets a lower one's. Without a marker, it replaces it."""

    UNION = auto()
    CONCAT = auto()
    BY_NAME = auto()  # of an object: each entry is replaced whole


class Mark(Enum):
    """A mark on a section holds for all its fields."""

    GUARD = auto()  # it restricts the agent, so a bad value makes the file count as broken
    NOT_PROJECT = auto()
    SYSTEM_ONLY = auto()


Trimmed = Annotated[str, StringConstraints(strip_whitespace=True)]
Strings = Annotated[tuple[Trimmed, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
