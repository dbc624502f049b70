"""The passwords in proxies' addresses. Commands need them, so they are masked in what comes back. Pure."""

import base64
import re
from collections.abc import Iterator, Mapping
from urllib.parse import quote, unquote

from acp_server.base.network import split_proxy

_PROXY_VARIABLE = re.compile(r"(.*_)?(HTTPS?_|ALL_|FTP_|CONFIG_|PIP_|SOCKS_|GRPC_|^)PROXY", re.IGNORECASE)
_SHORTEST_TOKEN = 16  # a login with no password is a user's name, unless it is this long


def is_proxy_variable(name: str) -> bool:
    """The usual ones, and tools' own, such as `npm_config_proxy` and `PIP_PROXY`."""
    return bool(_PROXY_VARIABLE.fullmatch(name))


def proxy_secrets(env: Mapping[str, str]) -> set[str]:
    """Each password as tools print it: as written, escaped for a URL or not, and in Base64, as in a header."""
    found: set[str] = set()
    for name in filter(is_proxy_variable, env):
        _, login, address = split_proxy(env[name])
        user, has_password, password = login.partition(":")
        if not (secret := password if has_password else user if len(user) >= _SHORTEST_TOKEN else ""):
            continue
        for spelling in {secret, unquote(secret), quote(unquote(secret), safe="", errors="replace")}:
            # A short one is not masked alone, since it could be any word. Its surroundings make it certain.
            found |= {spelling, f"{spelling}@{address.rstrip('/')}", *_in_base64(spelling)}
        for whole in {login, unquote(login)} if has_password else ():
            found |= {whole, base64.b64encode(whole.encode(errors="replace")).decode(), *_in_base64(whole)}
    return found


def _in_base64(text: str) -> Iterator[str]:
    """What stays the same of its encoding, at each of the three places where it can begin inside a longer text."""
    data = text.encode(errors="replace")
    for offset in range(3):
        encoded = base64.b64encode(bytes(offset) + data).decode()
        yield encoded[(offset * 8 + 5) // 6 : (offset + len(data)) * 8 // 6]
