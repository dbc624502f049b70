"""The `auth` block of a remote agent's definition, in Gemini CLI's format. Pure."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import ConfigDict, Field, ValidationError, model_validator

from acp_server.config.sections.base import Strings, Trimmed
from acp_server.config.validation import CamelModel, explain
from acp_server.features.mcp.servers import ServerError

_Word = Annotated[Trimmed, Field(pattern=r"^[A-Za-z0-9!#$%&'*+.^_`|~-]+$")]  # a token, in HTTP's grammar
_Secret = Annotated[str, Field(repr=False)]


class _Scheme(CamelModel):
    model_config = ConfigDict(extra="forbid", loc_by_alias=False, coerce_numbers_to_str=True)


class ApiKey(_Scheme):
    key: _Secret
    name: _Word = "X-API-Key"


class Http(_Scheme):
    scheme: _Word
    token: _Secret = ""
    username: _Secret = ""
    password: _Secret = ""
    value: _Secret = ""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        needed = {"bearer": ["token"], "basic": ["username", "password"]}.get(self.scheme.lower(), ["value"])
        if not (self.value or all(getattr(self, name) for name in needed)):
            raise ValueError(f"the scheme {self.scheme} needs {' and '.join(needed)}")
        return self


class Google(_Scheme):
    scopes: Strings = ()


class OAuth(_Scheme):
    client_id: Trimmed
    client_secret: _Secret = ""
    scopes: Strings = ()
    authorization_url: Trimmed = ""
    token_url: Trimmed = ""


Scheme = ApiKey | Http | Google | OAuth
_TYPES: dict[str, type[Scheme]] = {"apikey": ApiKey, "http": Http, "google-credentials": Google, "oauth": OAuth}


def parse_scheme(written: Mapping[str, Any] | None) -> Scheme | None:
    """Raises `ServerError`."""
    if not written:
        return None
    fields = dict(written)
    kind = _TYPES.get(str(fields.pop("type", "")).strip().lower().replace("oauth2", "oauth"))
    if not kind:
        raise ServerError("its `auth.type` must be apiKey, http, google-credentials or oauth")
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        raise ServerError(f"its `auth` is not valid ({explain(error)})") from None
