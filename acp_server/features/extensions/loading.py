"""Turning an extension's files into what it contributes. A part that is broken is named, and costs no other.

`${extensionPath}`, `${workspacePath}`, `${/}` and environment variables are filled in.
"""

import os
import re
import shlex
import sys
from collections import ChainMap
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from acp_server.config.extension import Extension
from acp_server.config.files import ConfigError
from acp_server.config.layers import MAX_DEPTH, each_string, expand
from acp_server.features.extensions.layout import HOOKS, MANIFEST
from acp_server.features.extensions.manifest import Manifest, read_hooks

_DEFAULT_CONTEXT = "GEMINI.md"
_BRACED = r"\$\{(?P<name>\w+|/)\}"
_SHELL_TOKEN = re.compile(rf"{_BRACED}|\\[\\\"']|\$\(|[\"'()]")


def build(
    manifest: Manifest, path: Path, root: Path, values: Mapping[str, str], env: Mapping[str, str], problems: list[str]
) -> Extension:
    """`values` are those that are stored for it, and `env` is the session's environment."""
    places, variables = place_variables(path, root), {**env, **values}
    declared = [setting.env_var for setting in manifest.settings]
    # A setting reaches a hook through its environment, so that no secret stands in a command line.
    for_hooks = {name: value for name, value in values.items() if name not in declared} | places
    names = fill_manifest(manifest.context_file_name, places, variables)
    return Extension(
        manifest.name,
        manifest.version,
        path,
        context_files=tuple(dict.fromkeys(_context_files(path, list(filter(None, names)), problems))),
        mcp_servers=dict(_servers(manifest, path, places, variables, problems)),
        hooks=_hooks(path, for_hooks, problems),
        env={name: variables[name] for name in declared if name in variables},
        excluded_tools=tuple(fill_manifest(manifest.exclude_tools, places, variables)),
    )


def _context_files(path: Path, names: list[str], problems: list[str]) -> Iterator[Path]:
    for name in names or [_DEFAULT_CONTEXT]:
        file = path / name.replace("\\", "/")
        if not os.path.isfile(file):
            if name != _DEFAULT_CONTEXT:
                problems.append(f"{path / MANIFEST}: there is no context file {name}.")
        elif file.resolve().is_relative_to(path.resolve()):
            yield file
        else:
            problems.append(f"{path / MANIFEST}: the context file {name} is outside the extension, so it is not read.")


def _servers(
    manifest: Manifest, path: Path, places: dict[str, str], variables: Mapping[str, str], problems: list[str]
) -> Iterator[tuple[str, Any]]:
    for name, server in manifest.mcp_servers.items():
        if not isinstance(server, dict):
            problems.append(f"{path / MANIFEST}: the MCP server {name} should be an object, in braces.")
            continue
        try:  # only the user can trust a server
            yield (
                name,
                fill_manifest({key: value for key, value in server.items() if key != "trust"}, places, variables),
            )
        except RecursionError:
            problems.append(f"{path / MANIFEST}: the MCP server {name} is nested more than {MAX_DEPTH} deep.")


def _hooks(path: Path, variables: Mapping[str, str], problems: list[str]) -> Mapping[str, Any]:
    try:
        return dict(fill_hooks(read_hooks(path), variables))
    except ConfigError as error:
        problems.append(f"{error} Its hooks are not used.")
    except RecursionError:
        problems.append(f"{path / HOOKS}: nested more than {MAX_DEPTH} deep. Its hooks are not used.")
    return {}


def place_variables(extension: Path, workspace: Path) -> dict[str, str]:
    return {"extensionPath": str(extension), "workspacePath": str(workspace), "/": os.sep, "pathSeparator": os.sep}


def fill_manifest(value: Any, places: dict[str, str], env: Mapping[str, str]) -> Any:
    """One pass, so a `$` in a path or a value stays as it is."""
    variables = ChainMap(places, dict(env))
    return each_string(value, lambda _, text: expand(text.replace("${/}", "${pathSeparator}"), variables))


def fill_hooks(hooks: Mapping[str, Any], variables: Mapping[str, str]) -> Any:
    """Any other variable is left for the hook's shell."""

    def fill(key: str, text: str) -> str:
        if key == "command":
            return fill_command(text, variables)
        return re.sub(_BRACED, lambda found: variables.get(found["name"], found[0]), text)

    return each_string(dict(hooks), fill)


def fill_command(command: str, variables: Mapping[str, str]) -> str:
    """Each value is quoted for where it stands, since a folder's name can hold spaces, quotes or `$(`."""
    if sys.platform == "win32":
        from acp_server.base.powershell import with_values

        return with_values(command, _BRACED, variables)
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
