"""`acp-server extensions`: installing and managing extensions."""

import argparse
import getpass
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from acp_server import NAME
from acp_server.app.project import configuration_for
from acp_server.base.errors import ExplainedError
from acp_server.base.terminal_text import spelled_out
from acp_server.cli.arguments import session_options
from acp_server.config.configuration import Configuration
from acp_server.config.files import ConfigError
from acp_server.features.extensions import enablement, scaffold
from acp_server.features.extensions.catalog import find, installed, scan, stored_values
from acp_server.features.extensions.describing import disclosure, faults, source_of, tally, warnings
from acp_server.features.extensions.entry import Entry, State
from acp_server.features.extensions.installer import Installer, why_not_updatable
from acp_server.features.extensions.manifest import Setting, read_manifest
from acp_server.features.extensions.values import store_value


def add_arguments(parser: argparse.ArgumentParser) -> None:
    verbs = parser.add_subparsers(required=True, metavar="ACTION")

    def verb(name: str, action: Callable[[argparse.Namespace], int], what: str) -> argparse.ArgumentParser:
        own = verbs.add_parser(name, help=what, description=f"{what[0].upper()}{what[1:]}.")
        own.set_defaults(action=action, verb=name, consent=False)
        return own

    verb("list", lambda _: _list(Configuration(Path.cwd())), "show what is installed")
    install = verb("install", _install, "copy one from GitHub, a git URL, a folder or an archive")
    install.add_argument("source", metavar="SOURCE")
    install.add_argument("--ref", help="a release's tag, or a branch, tag or commit")
    install.add_argument("--pre-release", action="store_true", help="take GitHub's newest release, even a pre-release")
    link = verb("link", _install, "use a folder where it is, as you work on it")
    link.add_argument("source", metavar="FOLDER")
    update = verb("update", _update, "fetch from the same source again")
    which = update.add_mutually_exclusive_group(required=True)
    which.add_argument("name", metavar="NAME", nargs="?")
    which.add_argument("--all", action="store_true")
    verb("uninstall", _uninstall, "remove some, with their settings").add_argument("names", metavar="NAME", nargs="+")
    accept = verb("accept", _accept, "agree to one whose files have changed")
    enable, disable = verb("enable", _switch, "switch one on"), verb("disable", _switch, "switch one off")
    config = verb("config", _config, "give values to its settings")
    new = verb("new", _new, "start one from a template")
    for each in (accept, enable, disable, config):
        each.add_argument("name", metavar="NAME")
    for each in (new, verb("validate", _validate, "check one, and show what it would add")):
        each.add_argument("folder", metavar="FOLDER", type=Path)
    new.add_argument("template", nargs="?", choices=list(scaffold.templates()))
    config.add_argument("setting", metavar="SETTING", nargs="?", help="its name or its variable")
    for each in (enable, disable, config):
        each.add_argument("--scope", type=str.lower, choices=("user", "workspace"), default="user")
    for each in (install, link, update, accept):
        each.add_argument("--consent", action="store_true", help="agree without being asked")
        each.add_argument("--skip-settings", action="store_true", help="do not ask for its settings")


def run(arguments: argparse.Namespace) -> int:
    try:
        code: int = arguments.action(arguments)
    except OSError as error:
        raise ConfigError(spelled_out(f"{error.filename}: {error.strerror}.")) from error
    except ExplainedError as error:
        raise ConfigError(spelled_out(str(error))) from None
    return code


def list_for_flags(arguments: argparse.Namespace) -> int:
    """`--list-extensions`."""
    return _list(configuration_for(Path.cwd(), session_options(arguments)), arguments.extensions)


def _list(configuration: Configuration, chosen: Sequence[str] = ()) -> int:
    entries = scan(configuration, chosen)
    for entry in entries:
        _say(f"{' '.join(filter(None, [entry.name, entry.version]))}: {entry.state}")
        _say(*(f"  {line}" for line in (source_of(entry), tally(entry), *entry.problems, *entry.remarks) if line))
    if not entries:
        _say(f"No extension is installed. To add one, run `{NAME} extensions install SOURCE`.")
    return 0


def _installer(arguments: argparse.Namespace) -> Installer:
    def agree(lines: Sequence[str]) -> None:
        _say(*lines)
        if not arguments.consent and _read("It runs with all your rights. Go on? [y/N] ").lower() not in ("y", "yes"):
            raise ConfigError("Nothing was changed. Answer y, or pass --consent.")

    return Installer(Configuration(Path.cwd()).settings, lambda step: _say(f"{step}..."), agree)


def _install(arguments: argparse.Namespace) -> int:
    installer, source = _installer(arguments), arguments.source
    if arguments.verb == "link":
        entry = installer.link(source)
    else:
        entry = installer.install(source, arguments.ref, pre_release=arguments.pre_release)
    _say(f"{entry.name} {entry.version} is installed.")
    _ask_for_unset(entry, arguments)
    return 0


def _update(arguments: argparse.Namespace) -> int:
    installer = _installer(arguments)

    def update(old: Entry) -> None:
        if arguments.all and (reason := why_not_updatable(old)):
            _say(f"{old.name} is passed over: {reason}.")
        elif new := installer.update(old):
            _say(f"{new.name} is now {new.version}.")
            _ask_for_unset(new, arguments)
        else:
            _say(f"{old.name} is up to date.")

    return _for_each([e.folder.name for e in installed()] if arguments.all else [arguments.name], update)


def _uninstall(arguments: argparse.Namespace) -> int:
    def uninstall(entry: Entry) -> None:
        _installer(arguments).uninstall(entry)
        _say(f"{entry.name} is removed.")

    return _for_each(arguments.names, uninstall)


def _for_each(names: Sequence[str], act: Callable[[Entry], None]) -> int:
    """One that fails does not stop the others."""
    failed = False
    for name in dict.fromkeys(names):
        try:
            act(find(name))
        except ExplainedError as error:
            print(spelled_out(f"{NAME}: {error}"), file=sys.stderr)
            failed = True
    return int(failed)


def _accept(arguments: argparse.Namespace) -> int:
    entry = find(arguments.name)
    _installer(arguments).accept(entry)
    _say(f"{entry.name} is accepted as it is now.")
    _ask_for_unset(entry, arguments)
    return 0


def _switch(arguments: argparse.Namespace) -> int:
    found, on, workspace = find(arguments.name), arguments.verb == "enable", _workspace(arguments)
    enablement.switch(found.name, workspace, on=on)
    _say(f"{found.name} is switched {'on' if on else 'off'} {f'in {workspace}' if workspace else 'everywhere'}.")
    for entry in scan(Configuration(Path.cwd())) if on else ():
        if entry.folder == found.folder and entry.state is not State.ON:
            _say("It is still not in use here.", *entry.problems, *entry.remarks)
    return 0


def _config(arguments: argparse.Namespace) -> int:
    entry, wanted = find(arguments.name), (arguments.setting or "").lower()
    declared = read_manifest(entry.path).settings
    chosen = [setting for setting in declared if wanted in ("", setting.env_var.lower(), setting.name.lower())]
    if not chosen:
        known = ", ".join(setting.env_var for setting in declared) or "none"
        raise ConfigError(f"{entry.name} has no such setting. Its settings: {known}.")
    for setting in chosen:
        _ask(entry, setting, _workspace(arguments))
    return 0


def _ask_for_unset(entry: Entry, arguments: argparse.Namespace) -> None:
    if not entry.manifest:
        return
    values = stored_values(entry, entry.manifest, None, [])
    unset = [setting for setting in entry.manifest.settings if setting.env_var not in values]
    if sys.stdin.isatty() and not arguments.skip_settings:
        for setting in unset:
            _ask(entry, setting, None)
    elif unset:
        _say(f"To set {', '.join(s.env_var for s in unset)}, run `{NAME} extensions config {entry.name}`.")


def _ask(entry: Entry, setting: Setting, workspace: Path | None) -> None:
    _say(": ".join(filter(None, [setting.name, setting.description])))
    value = _read(f"{setting.env_var} (Enter keeps it, - removes it): ", hidden=setting.sensitive)
    if value:
        removing = value == "-"
        place = store_value(entry.name, entry.folder, setting, "" if removing else value, workspace)
        _say("Removed." if removing else f"Stored in {place}.")


def _new(arguments: argparse.Namespace) -> int:
    scaffold.create(arguments.folder, arguments.template)
    _say(f"Made {arguments.folder}. To try it, run `{NAME} extensions link {arguments.folder}`.")
    return 0


def _validate(arguments: argparse.Namespace) -> int:
    path = arguments.folder.expanduser().absolute()
    manifest = read_manifest(path)
    _say(f"{manifest.name} {manifest.version}", *disclosure(manifest, path))
    _say(*(f"Note: {warning}" for warning in warnings(manifest, path)))
    found = faults(manifest, path)
    for fault in found:
        print(spelled_out(fault), file=sys.stderr)
    return int(bool(found))


def _workspace(arguments: argparse.Namespace) -> Path | None:
    return Path.cwd() if arguments.scope == "workspace" else None


def _read(question: str, *, hidden: bool = False) -> str:
    try:
        return (getpass.getpass(question) if hidden and sys.stdin.isatty() else input(question)).strip()
    except EOFError:
        print()
        return ""


def _say(*lines: str) -> None:
    for line in lines:
        print(spelled_out(line), flush=True)
