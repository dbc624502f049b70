"""Keeping a server's tokens out of a project's settings, which people commit.

The entry names a variable in each one's place. Whoever has set that variable uses their own value, as with any other;
otherwise the value is the one stored for this project and server.
"""

import hashlib
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from acp_server import NAME
from acp_server.base.environment import TOKEN_SHAPES, is_secret
from acp_server.base.proxy_secrets import proxy_secrets
from acp_server.config.files import ConfigError
from acp_server.config.layers import each_string
from acp_server.config.paths import state_dir
from acp_server.config.secret_variables import SecretFile
from acp_server.config.sections.mcp import McpServer
from acp_server.features.mcp.servers import STORED_SECRET, ServerError

_HOLDERS = ("url", "http_url", "args", "env", "headers")
_VARIABLE = re.compile(r"\$\{\w+(:-[^}]*)?\}|(?<![\w$])\$[A-Z_][A-Z\d_]*\b")
_NO_SECRET = re.compile(r"true|false|yes|no|on|off|none|\d{0,5}", re.IGNORECASE)
_NAMED = re.compile(r"(?P<name>-{0,2}[\w.-]+)(=|: *(?!//))(?P<value>.+)", re.DOTALL)
_LOGIN = re.compile(r"(?<=://)(?P<user>[^/\s:@]*:|(?=[^/\s:@]{16}))(?P<secret>[^\s/]+)(?=@)")
_PARAMETER = re.compile(r"(?<=[?&;])(?P<name>[\w.-]+)=(?P<secret>[^&;#]+)")
_JSON_MEMBER = re.compile(r'(?P<lead>"(?P<name>[\w.-]+)"\s*:\s*")(?P<value>(?:[^"\\]|\\.)+)')


def secrets_file(root: Path, server: str) -> SecretFile:
    digest = hashlib.sha256(os.fsencode(f"{root.resolve()}\0{server}")).hexdigest()[:32]
    return SecretFile(state_dir() / "mcp-secrets" / f"{digest}.json", f"{NAME} MCP servers")


def without_secrets(server: str, entry: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """The entry with a variable in place of each literal secret, and those variables' values."""
    swap, changed = _Swap(server), dict(entry)
    for key in ("env", "headers"):
        if pairs := entry.get(key):
            changed[key] = {name: swap.named(name, value) for name, value in pairs.items()}
    if args := entry.get("args"):
        changed["args"] = list(map(swap.argument, ["", *args], args))
    if url := entry.get("url"):
        changed["url"] = swap.address(url)
    return changed, swap.taken


def with_secrets(server: str, config: McpServer, root: Path) -> tuple[McpServer, list[str]]:
    """The entry as it was given, and the values that were put back. Blocks, and raises `ServerError`."""
    # A worktree inside the project has the project's settings, and so needs its secrets.
    files = (secrets_file(folder, server) for folder in (root, *root.parents))
    try:
        values = next((file.values(None) for file in files if file.path.exists()), {})
    except ConfigError as error:
        raise ServerError(str(error).removesuffix(".")) from None

    def stored(found: re.Match[str]) -> str:
        if found[1] not in values:
            way_out = f"set that variable in ~/.gemini/.env, or run `{NAME} mcp add` here with your own token"
            raise ServerError(f"it needs a secret in {found[1]}; {way_out}")
        return values[found[1]]

    filled = each_string(config.model_dump(include=set(_HOLDERS)), lambda _, text: STORED_SECRET.sub(stored, text))
    return config.model_copy(update=filled | {"args": tuple(filled["args"])}), list(values.values())


class _Swap:
    """Each method gives its text with variables in place of secrets, and notes their values."""

    def __init__(self, server: str) -> None:
        self.taken: dict[str, str] = {}
        self._server = server

    def named(self, name: str, value: str) -> str:
        if _is_secret(name, value):
            return self._take(name, value)
        return _JSON_MEMBER.sub(lambda found: found["lead"] + self.named(found["name"], found["value"]), value)

    def argument(self, before: str, word: str) -> str:
        if _takes_a_secret(before) and not word.startswith("-"):
            return self.named(before, word)
        if pair := _NAMED.fullmatch(word):
            return word[: pair.start("value")] + self.named(pair["name"], pair["value"])
        return self.address(word) if "://" in word and not re.search('[ "]', word) else self.named("argument", word)

    def address(self, url: str) -> str:
        """Where it leads stays visible to whoever is asked to accept it."""
        url = _LOGIN.sub(lambda found: found["user"] + self._take("login", found["secret"]), url)
        url = _PARAMETER.sub(lambda found: f"{found['name']}={self.named(found['name'], found['secret'])}", url)
        return "/".join(self._take("path", part) if re.search(TOKEN_SHAPES, part) else part for part in url.split("/"))

    def _take(self, label: str, secret: str) -> str:
        if _has_variable(secret):
            return secret
        name = re.sub(r"[^A-Z0-9]+", "_", f"MCP_SECRET_{self._server}_{label}".upper()).strip("_")
        while self.taken.setdefault(name, secret) != secret:
            name += "_2"
        return f"${{{name}}}"


def _is_secret(name: str, value: str) -> bool:
    """Judge by a variable's, header's, option's or parameter's name, or the value's shape."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[-.]", "_", name).strip("_").upper()
    if _NO_SECRET.fullmatch(value) or os.path.exists(os.path.expanduser(value)):
        return False
    return is_secret(words, value) or bool(proxy_secrets({words: value}))


def _takes_a_secret(option: str) -> bool:
    return bool(re.fullmatch(r"--(?!no-)[\w-]+", option)) and _is_secret(option, "any value")


def _has_variable(text: str) -> bool:
    """A password can hold a dollar sign too."""
    return bool(_VARIABLE.search(text)) or any(name in os.environ for name in re.findall(r"\$(\w+)", text))
