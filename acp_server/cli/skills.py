"""`acp-server skills`: list, install, link, uninstall, enable and disable."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from acp_server.base.terminal_text import visible
from acp_server.config.configuration import Configuration
from acp_server.config.definition_folders import Definitions, Tier
from acp_server.config.files import ConfigError
from acp_server.features.extensions.active import ActiveExtensions
from acp_server.features.extensions.sources import shown, staged
from acp_server.features.skills import managing
from acp_server.features.skills.files import (
    Skill,
    is_disabled,
    own_folders,
    project_folders,
    read_skills,
    skill_folders,
    why_off,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    verbs = parser.add_subparsers(required=True, metavar="COMMAND", dest="verb").add_parser
    listing = verbs("list", help="show the skills that a session in this folder would have")
    listing.add_argument("--all", action="store_true", help="the built-in ones too")
    install = verbs("install", help="copy skills from a git URL, a folder or a .skill archive")
    install.add_argument("source")
    install.add_argument("--path", default="", help="the folder inside the source that holds the skill")
    install.add_argument("--ref", help="a branch, tag or commit")
    link = verbs("link", help="use the skills in a folder where they are")
    link.add_argument("source")
    uninstall = verbs("uninstall", help="remove a skill, or the link to one")
    uninstall.add_argument("name")
    switches = [verbs(verb, help=f"{verb} a skill") for verb in ("enable", "disable")]
    for each in switches:
        which = each.add_mutually_exclusive_group(required=True)
        which.add_argument("name", nargs="?")
        which.add_argument("--all", action="store_true")
    for each in (install, link):
        each.add_argument("--consent", action="store_true", help="don't ask")
    for each in (install, link, uninstall, *switches):
        each.add_argument("--scope", choices=["user", "workspace"], default="user")


def run(arguments: argparse.Namespace) -> int:
    configuration = Configuration(Path.cwd())
    if not configuration.settings.admin.skills.enabled:
        raise ConfigError(why_off(configuration.settings))
    if arguments.verb == "list":
        return _list(configuration, built_in=arguments.all)
    root, tier = configuration.root, Tier(arguments.scope)
    match arguments.verb:
        case "install":
            _install(arguments, root, tier)
        case "link":
            _say(*managing.link(Path(arguments.source).expanduser().absolute(), root, tier))
        case "uninstall":
            _say(f"Removed {managing.uninstall(arguments.name, root, tier)}.")
        case _:
            _switch(configuration, arguments.name, tier, on=arguments.verb == "enable")
    if arguments.verb in ("install", "link") and tier is Tier.WORKSPACE and not configuration.trusted:
        _say("This folder's skills load once it is trusted.")
    return 0


def _found(configuration: Configuration) -> Definitions[Skill]:
    active_extensions = ActiveExtensions(configuration).load()
    return read_skills(skill_folders(configuration, active_extensions.switched_on()))


def _list(configuration: Configuration, *, built_in: bool) -> int:
    found = _found(configuration)
    skills = [skill for skill in found.items.values() if built_in or skill.folder.tier is not Tier.BUILT_IN]
    for skill in skills:
        state = ", disabled" if is_disabled(skill.name, configuration.settings) else ""
        _say(f"{skill.name} ({skill.folder.owner}{state})", f"  {skill.description}", f"  {skill.file}")
    if not skills:
        _say("No skills. Add some with `acp-server skills install`.")
    if not configuration.trusted and read_skills(project_folders(configuration.root)).items:
        _say("This folder is not trusted, so skills of its own are left out.")
    for problem in filter(None, [why_off(configuration.settings), *found.problems]):
        print(visible(problem), file=sys.stderr)
    return 1 if found.problems else 0


def _install(arguments: argparse.Namespace, root: Path, tier: Tier) -> None:
    home = own_folders(root, tier)[0].path
    with staged(arguments.source, home, ref=arguments.ref, progress=_say) as fetched:
        folder = Path(os.path.realpath(fetched.path / arguments.path))
        if not (folder.is_relative_to(fetched.path.resolve()) and folder.is_dir()):
            raise ConfigError(f"{shown(arguments.source)} has no folder {arguments.path!r}.")
        found = managing.skills_offered_by(folder)
        _say(*(problem.replace(f"{fetched.path.resolve()}{os.sep}", "") for problem in found.problems))
        skills = list(found.items.values())
        if not skills:
            raise ConfigError(f"{shown(arguments.source)} holds no usable SKILL.md. `--path` names a folder inside it.")
        _confirm(skills, root, tier, consented=arguments.consent)
        managing.install(skills, root, tier)
    _say(f"Installed {', '.join(skill.name for skill in skills)} in {home}.")


def _confirm(skills: Sequence[Skill], root: Path, tier: Tier, *, consented: bool) -> None:
    for skill in skills:
        replaces = " (replaces the one installed)" if os.path.lexists(managing.destination(skill, root, tier)) else ""
        _say(f"{skill.name}{replaces}: {skill.description}")
    if consented:
        return
    _say("A skill gives the agent instructions, and scripts that it may ask to run.")
    try:
        agreed = input("Install? [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        agreed = False
    if not agreed:
        raise ConfigError("Nothing was installed. `--consent` answers yes.")


def _switch(configuration: Configuration, name: str | None, tier: Tier, *, on: bool) -> None:
    known = dict.fromkeys([*_found(configuration).items, *(configuration.settings.skills.disabled if on else ())])
    names = [each for each in known if name is None or each.casefold() == name.casefold()]
    if not names:
        raise ConfigError(f"There is no skill named {name!r}. `acp-server skills list --all` shows them.")
    managing.switch(names, configuration.root, tier, on=on)
    configuration.reload()
    _say(*(managing.outcome(each, configuration, wanted_on=on) for each in names))


def _say(*lines: str) -> None:
    for line in lines:
        print(visible(line), flush=True)
