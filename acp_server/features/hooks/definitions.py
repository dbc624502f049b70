"""Hooks as they are written, checked one by one so that a bad one does not cost the others. Pure."""

import difflib
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, ValidationError

from acp_server.config.sections.base import Trimmed
from acp_server.config.validation import CamelModel, explain
from acp_server.features.hooks.hook import Event, Hook

DEFAULT_TIMEOUT_MS = 60_000
MAX_TIMEOUT_MS = 86_400_000
MAX_MATCHER_LENGTH = 4_000


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, Mapping) else value


class _Group(CamelModel):
    hooks: Annotated[list[Any], BeforeValidator(_listed)]
    matcher: Annotated[Trimmed, Field(max_length=MAX_MATCHER_LENGTH)] = ""
    sequential: bool = False


class _Entry(CamelModel):
    type: Annotated[Literal["command", "function"], BeforeValidator(lambda word: str(word).strip().lower())] = "command"
    command: Trimmed = ""
    function: Callable[[dict[str, Any]], Any] | None = None
    name: Trimmed = ""
    description: str = ""
    timeout: float = Field(default=DEFAULT_TIMEOUT_MS, gt=0, le=MAX_TIMEOUT_MS)
    env: dict[str, str] = Field(default={})


def read_hooks(written: Mapping[str, Any], source: str, env: Mapping[str, str]) -> Iterator[Hook | str]:
    """Each hook, or the sentence that says why one is left out. `written` holds groups by event."""
    for name, groups in written.items():
        if name not in list(Event):
            close = difflib.get_close_matches(str(name)[:100], list(Event), n=1, cutoff=0)
            yield f"Hooks in {source}: there is no event `{name!s:.100}`. Did you mean `{close[0]}`?"
        elif not isinstance(_listed(groups), list | tuple):
            yield f"Hooks in {source}: `{name}` is not used. It should be a list, in square brackets."
        else:
            for number, group in enumerate(_listed(groups), 1):
                yield from _read_group(Event(name), group, source, env, f"Hooks in {source}: `{name}` group {number}")


def _read_group(event: Event, written: Any, source: str, env: Mapping[str, str], place: str) -> Iterator[Hook | str]:
    try:
        group = _Group.model_validate(_given(written))
        if event.is_about_a_tool and group.matcher != "*":
            re.compile(group.matcher)
    except (ValueError, re.error, RecursionError, OverflowError) as error:
        yield f"{place} is not used. {_cause(error)}."
        return
    for number, item in enumerate(group.hooks, 1):
        try:
            entry = _Entry.model_validate(_given(item))
            if not (action := entry.function or entry.command):
                raise ValueError("It needs a `command`")
        except ValueError as error:
            yield f"{place}, hook {number} is not used. {_cause(error)}."
            continue
        name = entry.name or entry.command or getattr(action, "__name__", "function")
        seconds, variables = entry.timeout / 1000, {**env, **entry.env}
        yield Hook(event, action, name, source, seconds, group.matcher, group.sequential, entry.description, variables)


def _given(written: Any) -> dict[str, Any]:
    if not isinstance(written, Mapping):
        raise ValueError("It should be an object, in braces")
    return {key: value for key, value in written.items() if value is not None}


def _cause(error: Exception) -> str:
    if isinstance(error, ValidationError):
        return explain(error)
    return str(error) if isinstance(error, ValueError) else f"Its matcher is not a regular expression ({error})"
