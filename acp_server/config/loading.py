"""Reading a folder's layers in the order in which they depend on each other: trust, then variables, then the rest."""

import contextlib
import dataclasses
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import field
from pathlib import Path
from typing import TYPE_CHECKING

from acp_server.base.network import NETWORK_VARIABLES, Network
from acp_server.base.values import value_type
from acp_server.config import held, paths
from acp_server.config.env_files import EnvFile, is_control, project_env_paths, read_first, user_env_paths
from acp_server.config.files import ConfigError
from acp_server.config.grants import grants_in, secret_parts, without
from acp_server.config.hook_scripts import hook_scripts
from acp_server.config.keys import build
from acp_server.config.layers import Layer, Scope, Value, check_layer, merge
from acp_server.config.sections import telemetry
from acp_server.config.settings import Settings
from acp_server.config.settings_file import Reading, SettingsFile
from acp_server.config.trust import (
    Trust,
    accepted_digest,
    fingerprint,
    fixed_trust,
    listed_trust,
    policy_files,
    store_path,
)

if TYPE_CHECKING:
    from acp_server.config.mcp_file import McpFile

#: The variables that stand for a setting.
_SETTING_OF = {"GEMINI_MODEL": "model.name", **telemetry.VARIABLES}


@value_type
class UserOnlySettings:
    """What the user, their administrator and their flags have set, as if there were no project."""

    settings: Settings
    values: Mapping[str, Value]  # by dotted key
    variables: Mapping[str, str] = field(repr=False)  # of their `.env`
    lost: frozenset[str]  # the keys that a fault in one of their files may have cost
    faulty_text: str = field(default="", repr=False)  # where those faults are


@value_type
class Snapshot:
    settings: Settings
    values: Mapping[str, Value]  # by dotted key, for those that a layer sets
    trust: Trust
    env_files: Sequence[EnvFile]  # with only the variables that apply; a later file wins
    variables: Mapping[str, str] = field(repr=False)
    command_variables: Mapping[str, str] = field(repr=False)  # without a project's plain `.env`
    problems: Sequence[str]
    broken: Sequence[str]
    project_policy_paths: Sequence[str]  # the entries of `policyPaths` that only the project gives
    project_grants: Mapping[str, object]  # see `grants`
    project_env: EnvFile | None  # as written, whether or not it applies
    users_own: UserOnlySettings
    mcp_file: "McpFile | None" = None  # of an untrusted project too, where all its servers wait

    @property
    def unaccepted(self) -> Collection[str]:
        """The keys of the project's settings whose grants wait for the user."""
        return self.project_grants.keys() if self.trust.trusted and self.trust.policies_changed else ()


class Loader:
    def __init__(self, root: Path, flags: Mapping[str, object], skip_trust: bool, project: Path) -> None:
        """The configuration is read from `project`. The paths that it names start at `root`."""
        self.answer: Trust | None = None  # one that holds for this session only
        self.accepted_servers = ""  # the digest of `.mcp.json`, where a yes holds for this session only
        self.policy_places = [project / ".gemini" / "policies"]  # the project's own
        self.hook_scripts: list[Path] = []  # those of the project's own hooks
        self._all_scripts: list[Path] = []  # the user's hooks can run the project's files too
        self._root, self._folder, self._skip_trust = root, project, skip_trust
        self._flags = check_layer("the command line", Scope.PROCESS, flags)
        self._has_project = not paths.is_home(project)
        self._project = SettingsFile(project / ".gemini" / "settings.json", Scope.PROJECT)
        self._files = [
            SettingsFile(paths.system_defaults_path(), Scope.SYSTEM_DEFAULTS),
            SettingsFile(paths.gemini_dir() / "settings.json", Scope.USER),
            self._project,
            SettingsFile(paths.system_settings_path(), Scope.SYSTEM),
        ]
        self._env_paths = [*project_env_paths(project), *user_env_paths()]

    def paths(self) -> list[Path]:
        """All that `load` depends on."""
        return [*self.sources(), paths.trusted_folders_path(), store_path(), held.signal_path()]

    def sources(self) -> list[Path]:
        """The files and folders that settings, variables, policies and hooks come from."""
        files = [*(file.path for file in self._files), self._folder / paths.MCP_FILE]
        return [*files, *self._env_paths, *self.policy_places, *self._all_scripts]

    def load(self) -> Snapshot:
        outside = [file for file in self._files if file.scope is not Scope.PROJECT]
        for file in self._files:
            file.read()
        without_project = _early_settings(outside)
        trust, problems = self._trust(without_project)
        files = self._files if trust.trusted and self._has_project else outside

        early = _early_settings(files)
        project_env = read_first(project_env_paths(self._folder, plain=not early.advanced.ignore_local_env))
        users_env = read_first(user_env_paths())
        env_files = _env_files(early, users_env, project_env if trust.trusted else None, problems)
        users_own = self._users_own(outside, users_env, _env_files(without_project, users_env, None, []))
        env, readings = _read_with(env_files, files, users_own)

        # Of an untrusted project too, so that trusting it accepts what the user was shown.
        project = self._project.check(env).layer if self._has_project else Layer("", Scope.PROJECT)
        grants, own_paths = grants_in(project), _own_policy_paths(project, [reading.layer for reading in readings])
        steering = project_env.steering if project_env else {}
        self.policy_places = self._policy_places(own_paths)
        self.hook_scripts = self._scripts_in(grants)
        if not trust.fixed:
            covered = [*policy_files(self.policy_places), *filter(held.exists, self.hook_scripts)]
            trust = self._with_digest(trust, covered, grants | steering)
        if trust.trusted and trust.policies_changed and steering:
            # The whole file waits: without its address, a gateway's key would be sent to Google.
            env_files = env_files[:-1]
            env, readings = _read_with(env_files, files, users_own)
        layers = [reading.layer for reading in readings]
        if trust.policies_changed:
            layers = [without(layer, grants) if layer.scope is Scope.PROJECT else layer for layer in layers]
        self._all_scripts = [script for layer in layers for script in self._scripts_in(layer.values)]
        self._all_scripts += self.hook_scripts
        if changed := set(filter(held.is_changed, self._all_scripts)):
            layers = [self._without_hooks_of(layer, changed) for layer in layers]
        by_variable = _variable_layers(env)
        values = merge([*layers, *by_variable, self._flags])
        problems += [f"{one.source} is ignored. {fault}." for one in by_variable for fault in one.faults.values()]
        problems += [problem for reading in readings for problem in reading.problems]
        problems += Network.of(env).problems()
        broken = [message for reading in readings for message in reading.broken]
        variables = _variables(env_files)
        shared = _variables([file for file in env_files if not file.is_plain or file.path in user_env_paths()])
        mcp_file = self._mcp_file(trust, project_env, users_own)
        problems += mcp_file.problems if mcp_file and trust.trusted else ()
        return Snapshot(
            _settings(values), values, trust, env_files, variables, shared, problems, broken, own_paths, grants,
            project_env, users_own, mcp_file,
        )  # fmt: skip

    def _with_digest(self, trust: Trust, files: Sequence[Path], grants: Mapping[str, object]) -> Trust:
        digest = fingerprint(files, grants)
        if "mcpServers" in grants:
            if trust.accepted_policies == digest:  # stored by the first release, which left those parts out
                trust = dataclasses.replace(trust, accepted_policies=None)  # so they are taken as first seen
            # As written, so that the user's own token can change unasked.
            digest = fingerprint(files, {**grants, "secret parts": secret_parts(self._project.as_written({})[0])})
        return dataclasses.replace(trust, policies=digest)

    def _mcp_file(self, trust: Trust, project_env: EnvFile | None, users_own: UserOnlySettings) -> "McpFile | None":
        path = self._folder / paths.MCP_FILE
        if not (self._has_project and held.exists(path)):
            return None
        from acp_server.config.mcp_file import McpFile, parse_mcp_file

        # The project's variables count here even before trust, so that the dialog shows what would then happen.
        own = {k: v for k, v in (project_env.variables if project_env else {}).items() if k not in os.environ}
        try:
            file = parse_mcp_file(path, held.read_text(path) or "", {**users_own.variables, **own, **os.environ}, own)
        except ConfigError as error:
            return McpFile(path, {}, [str(error)])
        accepted = [self.accepted_servers]
        with contextlib.suppress(ConfigError):  # then nothing stored counts
            accepted.append(accepted_digest(path) or "")
        if trust.trusted and file.digest in accepted:
            return file
        # A flag or variable trusts any folder unseen, which is no yes to sending secrets to an address.
        unseen = trust.trusted and trust.fixed
        waiting = [name for name, server in file.servers.items() if server.sends_secrets or not unseen]
        return dataclasses.replace(file, waiting=waiting)

    def _users_own(
        self, files: Sequence[SettingsFile], written: EnvFile | None, applied: Sequence[EnvFile]
    ) -> UserOnlySettings:
        """`written` is the user's `.env`, and `applied` what counts of it."""
        variables = _variables(applied)
        env = {**variables, **os.environ}
        readings = [file.as_written(os.environ if file.scope is Scope.SYSTEM else env) for file in files]
        values = merge([*(layer for layer, _ in readings), *_variable_layers(env), self._flags])
        lost = {key for _, keys in readings for key in keys}
        faulty = [file.text for file, (_, keys) in zip(files, readings, strict=True) if keys]
        if written:
            faulty.append(written.skipped or "")
            lost |= {key for name, key in _SETTING_OF.items() if written.skipped is None or name in written.skipped}
        return UserOnlySettings(_settings(values), values, variables, frozenset(lost), "\n".join(faulty))

    def _scripts_in(self, values: Mapping[str, object]) -> list[Path]:
        """With those that a worktree lacks and the project has, or the model could supply them unasked."""
        found = {*hook_scripts(self._root, values)}
        if self._folder != self._root:
            found |= {self._root / path.relative_to(self._folder) for path in hook_scripts(self._folder, values)}
        return sorted(found)

    def _without_hooks_of(self, layer: Layer, scripts: set[Path]) -> Layer:
        """A script runs from the disk, so its earlier text cannot stand in for it."""
        keys = [key for key, value in layer.values.items() if scripts & {*self._scripts_in({key: value})}]
        return without(layer, keys)

    def _trust(self, settings: Settings) -> tuple[Trust, list[str]]:
        enabled = settings.security.folder_trust.enabled
        trust = fixed_trust(os.environ, skip_trust=self._skip_trust, checks_enabled=enabled) or self.answer
        return (trust, []) if trust else listed_trust(self._folder)

    def _policy_places(self, named: Sequence[str]) -> list[Path]:
        places = [self._root / os.path.expanduser(name) for name in named if "\0" not in name]
        return [self._folder / ".gemini" / "policies", *places] if self._has_project else []


def _env_files(
    settings: Settings, users: EnvFile | None, project: EnvFile | None, problems: list[str]
) -> list[EnvFile]:
    """The user's, and then the project's."""
    files = []
    for file in filter(None, (users, project)):
        controls = [name for name in file.variables if is_control(name)] if file is project else []
        excluded = settings.advanced.excluded_env_vars if file.is_plain else ()
        the_apps = NETWORK_VARIABLES if file is project and file.is_plain else ()  # such as a scraper's proxy
        dropped = {*controls, *excluded, *the_apps, *os.environ}
        files.append(EnvFile(file.path, {k: v for k, v in file.variables.items() if k not in dropped}))
        if file.problem:
            problems.append(file.problem)
        if controls:
            problems.append(f"{file.path}: a project cannot set {', '.join(controls)}. Set it in the editor's entry.")
    return files


def _variables(env_files: Sequence[EnvFile]) -> dict[str, str]:
    return {name: value for file in env_files for name, value in file.variables.items()}


def _read_with(
    env_files: Sequence[EnvFile], files: Sequence[SettingsFile], users_own: UserOnlySettings
) -> tuple[dict[str, str], list[Reading]]:
    env, users_env = {**_variables(env_files), **os.environ}, {**users_own.variables, **os.environ}
    # No `.env` file has a say in what the administrator wrote.
    return env, [file.check(os.environ) if file.scope is Scope.SYSTEM else file.check(env, users_env) for file in files]


def _own_policy_paths(project: Layer, layers: Sequence[Layer]) -> list[str]:
    others = [layer for layer in layers if layer.scope is not Scope.PROJECT]
    theirs = {name for layer in others for name in layer.values.get("policyPaths", ())}
    return [name for name in project.values.get("policyPaths", ()) if name not in theirs]


def _early_settings(files: Sequence[SettingsFile]) -> Settings:
    """Good for the settings that say which `.env` files to read."""
    return _settings(merge(file.check(os.environ).layer for file in files))


def _settings(values: Mapping[str, Value]) -> Settings:
    return build(Settings, {key: value.value for key, value in values.items()})


def _variable_layers(env: Mapping[str, str]) -> list[Layer]:
    given = {name: key for name, key in _SETTING_OF.items() if env.get(name, "").strip()}
    return [check_layer(name, Scope.PROCESS, {key: env[name]}) for name, key in given.items()]
