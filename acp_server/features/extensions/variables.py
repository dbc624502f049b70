"""Filling in `${extensionPath}`, `${workspacePath}`, `${/}` and environment variables. Pure."""

import os
import re
import shlex
from collections import ChainMap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from acp_server.config.layers import each_string, expand

_BRACED = r"\$\{(?P<name>\w+|/)\}"
_SHELL_TOKEN = re.compile(rf"{_BRACED}|\\[\\\"']|\$\(|[\"'()]")


def place_variables(extension: Path, workspace: Path) -> dict[str, str]:
    return {"extensionPath": str(extension), "workspacePath": str(workspace), "/": os.sep, "pathSeparator": os.sep}


def fill_manifest(value: Any, places: dict[str, str], env: Mapping[str, str]) -> Any:
    """One pass, so a `$` in a path or a value stays as it is."""
    variables = ChainMap(places, dict(env))
    return each_string(value, lambda _, text: expand(text.replace("${/}", "${pathSeparator}"), variables))


def fill_hooks(hooks: Mapping[str, Any], variables: Mapping[str, str], *, posix: bool = os.name != "nt") -> Any:
    """Any other variable is left for the hook's shell."""

    def fill(key: str, text: str) -> str:
        if key == "command" and posix:
            return fill_command(text, variables)
        return re.sub(_BRACED, lambda found: variables.get(found["name"], found[0]), text)

    return each_string(dict(hooks), fill)


def fill_command(command: str, variables: Mapping[str, str]) -> str:
    """Each value is quoted for where it stands, since a folder's name can hold spaces, quotes or `$(`."""
    opened = [""]

    def step(found: re.Match[str]) -> str:
        token, inside = found[0], opened[-1]
        if found["name"] in variables:
            return _quoted(variables[found["name"]], inside)
        if inside == "'":
            if token.endswith("'"):
                opened.pop()
        elif (inside, token) in (('"', '"'), ("(", ")")):
            opened.pop()
        elif token == "$(" or (inside != '"' and token in ("'", '"', "(")):
            opened.append(token[-1])
        return token

    return _SHELL_TOKEN.sub(step, command)


def _quoted(value: str, inside: str) -> str:
    match inside:
        case "'":
            return value.replace("'", "'\\''")
        case '"':
            return re.sub(r'[\\"$`]', r"\\\g<0>", value)
    return shlex.quote(value)
