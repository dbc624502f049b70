"""Turning an extension's files into what it contributes. A part that is broken is named, and costs no other."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from acp_server.config.extension import Extension
from acp_server.config.files import ConfigError
from acp_server.config.layers import MAX_DEPTH
from acp_server.features.extensions.layout import HOOKS, MANIFEST
from acp_server.features.extensions.manifest import Manifest, read_hooks
from acp_server.features.extensions.variables import fill_hooks, fill_manifest, place_variables

_DEFAULT_CONTEXT = "GEMINI.md"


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
