"""A setting's value as it may be shown: JSON, less the secrets. Pure."""

import json
import re
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from acp_server.base.environment import TOKEN_SHAPES
from acp_server.base.redaction import REDACTED, Redactor
from acp_server.config.layers import MAX_DEPTH

_WORD = r"(?:secret|token|passw(?:or)?d|credential|authorization|key)"
_SECRET_NAME = re.compile(rf"^(?!maxOutputTokens$).*{_WORD}|^(env|headers)$", re.IGNORECASE | re.DOTALL)
_SECRET_FLAG = re.compile(rf"-[\w-]{{0,40}}{_WORD}|--header|-H", re.IGNORECASE)
_TOKEN = re.compile(rf"(?:{TOKEN_SHAPES})[\w.-]*")
_SECRET_IN_TEXT = re.compile(
    rf"(://)[^/\s@]+(?=@)|(\?)[\w%.-]+=\S+|({_WORD}[=:] *(?:(?:Bearer|Basic) +)?)\S+", re.IGNORECASE
)


def shown(value: object, env: Mapping[str, str]) -> str:
    """The value as JSON, without secrets. `env` holds the variables that may have been expanded into the value."""
    redactor = Redactor()
    for name in filter(_SECRET_NAME.search, env):
        redactor.learn(env[name])
    return json.dumps(_masked(value, redactor, False, 0), ensure_ascii=False).encode(errors="replace").decode()


def _masked(value: Any, redactor: Redactor, secret: bool, depth: int) -> Any:
    if depth > MAX_DEPTH:
        return "…"
    if isinstance(value, BaseModel):
        value = value.model_dump(by_alias=True, exclude_unset=True)
    match value:
        case Mapping():
            # The names at the top are the user's own, such as a server called "keycloak".
            return {
                name: _masked(item, redactor, secret or bool(depth and _SECRET_NAME.search(name)), depth + 1)
                for name, item in value.items()
            }
        case list() | tuple():
            return [
                _masked(item, redactor, secret or bool(_SECRET_FLAG.fullmatch(str(before))), depth + 1)
                for before, item in zip(["", *value], value, strict=False)
            ]
        case _ if secret:
            return REDACTED
        case str():
            text = _TOKEN.sub(REDACTED, redactor.hide(value))
            return _SECRET_IN_TEXT.sub(lambda found: found[found.lastindex or 0] + REDACTED, text)
    return value
