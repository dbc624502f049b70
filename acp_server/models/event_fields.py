"""Reads the events of a provider's stream, which may have any shape. Pure."""

import json
from typing import Any

from acp_server.models.errors import passing


def field_of(holder: object, name: str, kind: type) -> Any:
    """A field's value, or the empty value of its kind if it is missing or null. Raises `ModelError`."""
    if not isinstance(holder, dict) or not isinstance(holder.get(name), kind | None):
        raise passing("The server sent a malformed reply.")
    return holder.get(name) or kind()


def arguments_in(text: str) -> Any:
    """A call's arguments. Those that are not JSON go to the gate as they came, and it tells the model so."""
    try:
        args = json.loads(text.strip() or "{}")
        json.dumps(args, allow_nan=False)  # Python reads NaN, which would spoil every later request
    except (ValueError, RecursionError):
        return text
    return args
