"""One `settings.json`: its last good version, and what to tell the user about it."""

import difflib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from acp_server.base.values import value_type
from acp_server.config.files import ConfigError, parse_json_object
from acp_server.config.held import read_text
from acp_server.config.keys import KEYS, keys_under
from acp_server.config.layers import Layer, Scope, check_layer
from acp_server.config.sections.base import Mark

MAX_KEYS_NAMED = 20
_COMMENT_KEYS = ("//", "_comment", "$comment")
#: What stands in for the system file while nobody can tell what it forbids.
_LOCKED_DOWN = {
    "admin.secureModeEnabled": True,
    "admin.extensions.enabled": False,
    "admin.mcp.enabled": False,
    "admin.skills.enabled": False,
    "security.folderTrust.enabled": True,
}


@value_type
class Reading:
    layer: Layer
    problems: Sequence[str]
    broken: Sequence[str]


class SettingsFile:
    def __init__(self, path: Path, scope: Scope) -> None:
        self.path, self.scope = path, scope
        self._text = ""
        self._written: dict[str, Any] = {}
        self._repeated: list[str] = []
        self._error = ""
        self._latest_text: str | None = ""  # good or not; None if the file cannot be read
        self._good_values: dict[str, Any] = {}

    def read(self) -> None:
        self._latest_text = None
        try:
            text, repeated = read_text(self.path) or "", list[str]()
            self._latest_text = text
            self._written = parse_json_object(text, self.path, repeated)
            self._text, self._repeated, self._error = text, repeated, ""
        except ConfigError as error:
            self._error = str(error)

    def as_written(self, env: Mapping[str, str]) -> tuple[Layer, set[str]]:
        """The file's layer, and the keys that a fault may have cost: all that it mentions, if it does not parse."""
        layer = check_layer(str(self.path), self.scope, self._written, env)
        in_doubt = {key for name in layer.faults for key in keys_under(name) or [name]}
        in_doubt |= {key for key in KEYS if self._error or not {*key.split(".")}.isdisjoint(self._repeated)}
        if self._latest_text is None or not in_doubt:
            return layer, in_doubt
        words = {*re.findall(r"\w+", self._latest_text), "name"}  # older versions of Gemini CLI wrote `"model": NAME`
        return layer, {key for key in in_doubt if words >= {*key.split(".")}}

    @property
    def text(self) -> str:
        """As last read, whether or not it parses."""
        return self._latest_text or ""

    def check(self, env: Mapping[str, str], users_env: Mapping[str, str] | None = None) -> Reading:
        layer = check_layer(str(self.path), self.scope, self._written, env, users_env)
        faults = [
            f"{self._place(key)}: {'part of ' if key in layer.values else ''}`{key}` is not used. {why}."
            for key, why in layer.faults.items()
        ]
        for key in {key for name in layer.faults for key in keys_under(name) or [name]} & self._good_values.keys():
            layer.values.setdefault(key, self._good_values[key])
        self._good_values = dict(layer.values)

        if self._error:
            kept = "Its last good version applies" if self._written else "Its settings do not apply"
            faults.insert(0, f"{self._error} {kept} until it is mended.")
        is_broken = bool(self._error) or layer.lost_a_guard
        if is_broken and self.scope is Scope.SYSTEM:
            layer.values |= _LOCKED_DOWN
            faults[0] += ' Meanwhile YOLO, "always allow", MCP servers, extensions and skills are off.'
        return Reading(layer, [*faults, *self._remarks(layer)], faults if is_broken else [])

    def _remarks(self, layer: Layer) -> list[str]:
        repeated = [name for name in dict.fromkeys(self._repeated) if name not in _COMMENT_KEYS][:MAX_KEYS_NAMED]
        remarks = [
            f"{self.path}: `{name[:100]}` stands twice in one object, and only the last counts. Merge the two."
            for name in repeated
        ]
        for key in layer.misplaced:
            where = "the system" if Mark.SYSTEM_ONLY in KEYS[key].marks else "the user's or the system"
            remarks.append(f"{self._place(key)}: `{key}` counts only in {where} settings file.")
        if layer.unread:
            names = [_with_suggestion(key) for key in layer.unread[:MAX_KEYS_NAMED]]
            more = f" and {len(layer.unread) - len(names)} more" if len(layer.unread) > len(names) else ""
            remarks.append(f"{self.path}: acp-server does not act on {', '.join(names)}{more}.")
        return remarks

    def _place(self, key: str) -> str:
        """The line on which the key's names have all appeared, in order."""
        position = 0
        for name in key.split("."):
            found = re.compile(rf'"{re.escape(name)}"\s*:').search(self._text, position)
            if not found:
                return str(self.path)
            position = found.start()
        line = self._text.count("\n", 0, position) + 1
        return f"{self.path}, line {line}"


def _with_suggestion(key: str) -> str:
    key = key[:100]
    depth = key.count(".") + 1
    known = {name.lower(): name for name in (".".join(known.split(".")[:depth]) for known in KEYS)}
    close = difflib.get_close_matches(key.lower(), known, n=1, cutoff=0.9)
    return f"`{key}` (did you mean `{known[close[0]]}`?)" if close else f"`{key}`"
