"""Which language servers there are, by `servers.toml` and the settings, and where each is installed. Blocks."""

import contextlib
import dataclasses
import functools
import json
import os
import tomllib
from collections.abc import Mapping, Sequence
from importlib import resources
from pathlib import Path
from typing import Any

from acp_server.base.values import value_type
from acp_server.config.paths import real_path
from acp_server.config.place_names import PlaceNames
from acp_server.config.sections.acp_server import LanguageServer
from sandbox import programs


@value_type
class ServerSpec:
    """`servers.toml` explains the fields."""

    name: str
    serves: str = ""
    command: Sequence[str] = ()
    languages: Mapping[str, str] = dataclasses.field(default_factory=dict)
    initialization_options: Mapping[str, Any] | None = None
    settings: Mapping[str, Any] | None = None
    install: str = ""
    markers: Sequence[str] = ()
    watched: Sequence[str] = ()
    dependencies: Sequence[str] = ()
    counted: Sequence[str] = ()
    unfound: Sequence[str] = ()
    npm_major: int = 0


@value_type
class Installed:
    """A server, and the project that it would serve. Sessions share a process where these are equal."""

    spec: ServerSpec
    program: str
    root: Path


def server_specs(entries: Mapping[str, LanguageServer]) -> list[ServerSpec]:
    """In order of preference: those that the settings name, and then the other built-in ones."""
    table = _table()
    built_in = {
        name: ServerSpec(name, **table["languages"][entry["serves"]], **entry)
        for name, entry in table["servers"].items()
    }
    named = []
    for name, entry in entries.items():
        spec = built_in.pop(name, ServerSpec(name, name))
        given = {key: value for key, value in entry.model_dump(exclude={"enabled"}).items() if value}
        if entry.enabled:
            named.append(dataclasses.replace(spec, **given, npm_major=0 if entry.command else spec.npm_major))
    wanted = [name.strip() for name in os.environ.get("ACP_SERVER_LANGUAGE_SERVERS", "").split(",") if name.strip()]
    return [*named, *(spec for name, spec in built_in.items() if name in wanted or not wanted)]


def installed_for(path: Path, root: Path, specs: Sequence[ServerSpec]) -> list[Installed]:
    """The servers that could serve a file under `root`, the best first."""
    folders = [folder for folder in reversed(path.parents) if folder.is_relative_to(root)]
    found = []
    for spec in specs:
        if path.suffix.lower() in spec.languages:
            marked = (top for top in folders if any(os.path.exists(top / name) for name in spec.markers))
            project = next(marked, root)
            if program := find_program(spec, [project, *reversed(folders)]):
                found.append(Installed(spec, program, project))
    return found


def find_program(spec: ServerSpec, projects: Sequence[Path]) -> str | None:
    """The project's own copy, or else the user's. A command that is a relative path starts from the last project."""
    if not spec.command or "\0" in (name := os.path.expanduser(spec.command[0])):
        return None
    if os.path.dirname(name):
        return programs.find_program(projects[-1] / name)
    folders = [str(project / folder) for project in projects for folder in _table()["folders"]]
    folders += [*os.get_exec_path(), *PlaceNames(os.environ).expand(_table()["home_folders"])]
    found = (programs.find_program(os.path.join(folder, name)) for folder in dict.fromkeys(folders))
    usable = (each for each in found if each and not _is_an_empty_proxy(each))
    return next((each for each in usable if not spec.npm_major or _npm_major(each) >= spec.npm_major), None)


def _is_an_empty_proxy(program: str) -> bool:
    """rustup links itself under the name of each tool that a toolchain could have, installed or not."""
    rustup = programs.find_program(os.path.join(os.path.dirname(program), "rustup"))
    if not (rustup and os.path.samefile(program, rustup)):
        return False
    home = Path(os.environ.get("RUSTUP_HOME") or os.path.expanduser("~/.rustup"))
    return not any(home.glob(f"toolchains/*/bin/{os.path.basename(program)}"))


def _npm_major(program: str) -> int:
    """Read from the package beside the program or its launcher, so that nothing has to be run."""
    real = real_path(Path(program))
    for package in (real.parent.parent, real.parent.parent / "typescript", real.parent / "node_modules" / "typescript"):
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            return int(str(json.loads((package / "package.json").read_bytes())["version"]).partition(".")[0])
    return 0


@functools.cache
def _table() -> dict[str, Any]:
    return tomllib.loads((resources.files(__package__) / "servers.toml").read_text(encoding="utf-8"))
