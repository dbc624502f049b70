"""Which extensions are installed, and which of them are in force in one folder. Everything here blocks."""

import dataclasses
from collections.abc import Collection, Sequence
from pathlib import Path

from acp_server import NAME
from acp_server.base.markdown import some_of
from acp_server.config.configuration import Configuration
from acp_server.config.files import ConfigError
from acp_server.features.extensions.enablement import is_enabled
from acp_server.features.extensions.entry import Entry, State
from acp_server.features.extensions.layout import installed_folders
from acp_server.features.extensions.loading import build
from acp_server.features.extensions.manifest import Manifest, read_manifest, read_origin, refusal
from acp_server.features.extensions.seals import changes_in
from acp_server.features.extensions.values import plain_values, secret_values


def scan(configuration: Configuration, chosen: Collection[str] = ()) -> list[Entry]:
    """`chosen` is the `--extensions` flag. Of two with one name, the one in the folder of that name is used."""
    entries: dict[str, Entry] = {}
    twins = []
    for entry in sorted(map(identify, installed_folders()), key=lambda e: (not e.manifest, e.name != e.folder.name)):
        if first := entries.get(entry.name.lower()):
            problem = f"{entry.folder} is not used, since {first.folder} has the same name. Remove one of them."
            twins.append(dataclasses.replace(entry, state=State.BROKEN, problems=[*entry.problems, problem]))
        else:
            entries[entry.name.lower()] = _judge(entry, configuration, [name.lower() for name in chosen])
    return sorted([*entries.values(), *twins], key=lambda entry: entry.name.lower())


def identify(folder: Path) -> Entry:
    """Its manifest and origin alone, with nothing switched on."""
    entry = Entry(folder, State.OFF)
    try:
        entry = dataclasses.replace(entry, origin=read_origin(folder))
        return dataclasses.replace(entry, manifest=read_manifest(entry.path))
    except ConfigError as error:
        way_out = f"Mend it, or run `{NAME} extensions uninstall {folder.name}`."
        return dataclasses.replace(entry, state=State.BROKEN, problems=[f"{error} {way_out}"])


def installed() -> list[Entry]:
    return [identify(folder) for folder in installed_folders()]


def find(wanted: str) -> Entry:
    """The extension with this folder, name or source, in any case."""
    entries = installed()
    names = [(entry.folder.name, entry) for entry in entries] + [(entry.name, entry) for entry in entries]
    names += [(entry.origin.source, entry) for entry in entries if entry.origin]
    for name, entry in names:
        if name.lower() == wanted.lower():
            return entry
    known = ", ".join(entry.name for entry in entries) or "none"
    raise ConfigError(f"No extension named {wanted} is installed. Installed: {known}.")


def stored_values(entry: Entry, manifest: Manifest, workspace: Path | None, problems: list[str]) -> dict[str, str]:
    """A workspace can set only what the manifest declares."""
    values = plain_values(entry.folder, problems) | secret_values(manifest.name, None, problems)
    if workspace and manifest.settings:
        own = plain_values(workspace, []) | secret_values(manifest.name, workspace, problems)
        values |= {setting.env_var: own[setting.env_var] for setting in manifest.settings if setting.env_var in own}
    return values


def _judge(entry: Entry, configuration: Configuration, chosen: Sequence[str]) -> Entry:
    name, settings = entry.name, configuration.settings
    try:
        wanted = name.lower() in chosen if chosen else is_enabled(name, configuration.project)
        doubt = ""
    except ConfigError as error:
        wanted, doubt = True, f"{error} It is held until that is mended, since it may have been switched off."
    if not chosen and name.lower() in (other.lower() for other in settings.extensions.disabled):
        return dataclasses.replace(entry, state=State.OFF, problems=(), remarks=["`extensions.disabled` names it."])
    if not wanted:
        return dataclasses.replace(entry, state=State.OFF, problems=(), remarks=entry.problems)
    if reason := refusal(entry.origin, settings):
        return dataclasses.replace(entry, state=State.BLOCKED, problems=[f"It is not used: {reason}."])
    return _load(entry, entry.manifest, configuration, doubt) if entry.manifest else entry


def _load(entry: Entry, manifest: Manifest, configuration: Configuration, doubt: str) -> Entry:
    problems: list[str] = []
    remarks: list[str] = []
    doubt = doubt or _tampering(entry, remarks)
    values = stored_values(entry, manifest, configuration.project if configuration.trusted else None, problems)
    extension = build(manifest, entry.path, configuration.root, values, configuration.env, problems)
    if unset := [setting.env_var for setting in manifest.settings if setting.env_var not in extension.env]:
        remarks.append(f"Not set: {', '.join(unset)}. Run `{NAME} extensions config {manifest.name}`.")
    sensitive = {setting.env_var for setting in manifest.settings if setting.sensitive}
    return dataclasses.replace(
        entry,
        state=State.HELD if doubt else State.ON,
        extension=extension,
        problems=[doubt] if doubt else problems,
        remarks=remarks,
        secrets=[value for name, value in extension.env.items() if name in sensitive],
    )


def _tampering(entry: Entry, remarks: list[str]) -> str:
    way_out = f"To look at it and use it again, run `{NAME} extensions accept {entry.name}`."
    try:
        changes = changes_in(entry.folder)
    except ConfigError as error:
        return f"It is held, since its files could not be checked. {error} {way_out}"
    if changes.in_effect:
        return f"It is held, since it changed after you agreed to it: {some_of(changes.in_effect)}. {way_out}"
    if changes.added:
        remarks.append(f"New since you agreed to it: {some_of(changes.added)}.")
    return ""
