"""Text and parts in a form that the API takes. Pure.

A model or a gateway can send what the API refuses to take back, and one such part would fail every later request.
"""

import re
from collections.abc import Iterator
from typing import Any, cast

from acp_server.models.wire import FunctionCall, Part, opaque_part

_UNNAMED = "unnamed"
_SURROGATE = re.compile("[\ud800-\udfff]")


def valid_unicode(text: str) -> str:
    """The API refuses a lone surrogate, which an editor or a byte that is not UTF-8 can bring."""
    if text.isascii() or not _SURROGATE.search(text):
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # joins a pair that a stream split


def call_in(part: Part) -> FunctionCall:
    """The part's call, which always has a name. Its arguments are as they came."""
    call = part["functionCall"] if isinstance(part["functionCall"], dict) else {}
    name = call.get("name")
    return cast(FunctionCall, {**call, "name": name if name and isinstance(name, str) else _UNNAMED})


def sendable(part: Part) -> Iterator[Part]:
    """A well-formed part as it is. One whose content must change loses its signature, which would no longer match."""
    if "functionResponse" in part:  # only the fold makes these, each for its call
        return
    part = _well_typed(part)
    if "opaque" in part:
        yield from _whole_opaque(part["opaque"])
        part = _without(part, "opaque")
    if "text" in part and part.keys() & {"functionCall", "inlineData", "fileData"}:  # a part holds one kind of data
        if part["text"]:
            yield {"text": valid_unicode(part["text"])}
        part = _without(part, "text")
    if "functionCall" in part:
        part = _without(part, "inlineData")
        call = call_in(part)
        if not isinstance(call.get("args", {}), dict):
            call["args"] = {}
        yield _with(part, "functionCall", _valid_throughout(call))
    elif "text" in part:
        yield _with(part, "text", valid_unicode(part["text"]))
    elif _holds_other_data(part):
        yield part
    elif part.get("thoughtSignature"):
        yield _without(part, "inlineData") | {"text": ""}


def _whole_opaque(opaque: object) -> Iterator[Part]:
    match opaque:
        case {"maker": str(maker), "data": dict(data)}:
            yield opaque_part(maker, _valid_throughout(data))


def _well_typed(part: Part) -> Part:
    """A damaged log or an import can hold anything."""
    for key, kind in (("text", str), ("inlineData", dict)):
        if key in part and not isinstance(part.get(key), kind):
            part = _without(part, key)
    return part


def _holds_other_data(part: Part) -> bool:
    if "inlineData" in part:
        return all(isinstance(part["inlineData"].get(key), str) for key in ("mimeType", "data"))
    return bool(part.keys() - {"thought", "thoughtSignature"})


def _with(part: Part, key: str, value: object) -> Part:
    return part if part.get(key) == value else cast(Part, {**_without(part, "thoughtSignature"), key: value})


def _without(part: Part, key: str) -> Part:
    return cast(Part, {name: value for name, value in part.items() if name != key})


def _valid_throughout(value: Any) -> Any:
    match value:
        case str():
            return valid_unicode(value)
        case list():
            return [_valid_throughout(item) for item in value]
        case dict():
            return {valid_unicode(key): _valid_throughout(item) for key, item in value.items()}
    return value
