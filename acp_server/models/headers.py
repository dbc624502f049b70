"""Headers that the user gives for a gateway, an MCP server or a collector: their form, and their secrets. Pure."""

import re
from collections.abc import Iterable, Mapping

from acp_server.config.files import ConfigError

Headers = tuple[tuple[str, str], ...]

_NAME = r"[\w!#$%&'*+.^`|~-]+"
_NEXT_HEADER = re.compile(rf",\s*(?={_NAME}\s*:|$)", re.ASCII)  # any other comma belongs to a value
_SECRET_NAME = re.compile(
    "auth|key|token|secret|cookie|passw|passphrase|cred|signature|jwt|sess"
    "|(?<![a-z])(pass|pwd|pat|private|dsn|sid)(?![a-z])",
    re.IGNORECASE,
)
_WORD = re.compile(r"[A-Za-z][a-z]{0,14}$")
_SCHEME = re.compile(r"^(Bearer|Basic|Token) +", re.IGNORECASE)


def extra_headers(env: Mapping[str, str], api_key: str | None) -> Headers:
    entries = filter(None, map(str.strip, _NEXT_HEADER.split(env.get("GEMINI_CLI_CUSTOM_HEADERS", ""))))
    split = (entry.partition(":") for entry in entries)
    headers = checked(((name if colon else "", value) for name, colon, value in split), "GEMINI_CLI_CUSTOM_HEADERS")
    if api_key and env.get("GEMINI_API_KEY_AUTH_MECHANISM", "").strip().lower() == "bearer":
        return (*headers, ("Authorization", f"Bearer {api_key}"))
    return headers


def checked(pairs: Iterable[tuple[str, str]], source: str) -> Headers:
    headers = tuple((name.strip(), value.strip()) for name, value in pairs)
    for number, (name, value) in enumerate(headers, 1):
        if not (re.fullmatch(_NAME, name, re.ASCII) and value.isascii() and value.isprintable()):
            # It is not quoted, since it may be a secret.
            raise ConfigError(f"{source}: entry {number} is not a header. Each is `Name: value`, in ASCII on one line.")
    return headers


def secrets_in(headers: Iterable[tuple[str, str]]) -> list[str]:
    """Each value and each field of it, such as one cookie of several, less its name or a scheme such as Bearer."""
    values = [_SCHEME.sub("", value.strip()) for name, value in headers if _SECRET_NAME.search(name)]
    words = [field.strip().rpartition(" ")[2] for value in values for field in re.split("[;,]", value)]
    fields = ((name, value.strip('"')) for name, _, value in (word.partition("=") for word in words))
    # Or the cookie `env=production` would hide that word from the model in every file.
    return [*values, *words, *(value for name, value in fields if _SECRET_NAME.search(name) or not _WORD.match(value))]
