"""Installing, linking, removing and switching skills, for `/skills` and the command line. Raises `ConfigError`."""

import os
import shutil
from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path

from acp_server.config.configuration import Configuration
from acp_server.config.definition_folders import Definitions, Folder, Tier
from acp_server.config.editing import disabled_in, edit_json_file
from acp_server.config.files import ConfigError
from acp_server.config.jsonc_edit import set_value
from acp_server.config.paths import gemini_dir
from acp_server.features.extensions.sources import check_links, put_in_place
from acp_server.features.skills.files import Skill, is_disabled, own_folders, read_skills, skill_file_in, subfolders


def skills_offered_by(source: Path) -> Definitions[Skill]:
    """The folder is one skill, or has skills in it or in one of the usual folders."""
    if file := skill_file_in(source):
        found = read_skills([Folder(source, Tier.USER)])
        own = {name: skill for name, skill in found.items.items() if skill.file == file}
        return Definitions(own, [problem for problem in found.problems if str(file) in problem])
    places = (source, *(source / name / "skills" for name in (".claude", ".gemini", ".agents", "")))
    return read_skills([Folder(place, Tier.USER) for place in places])


def destination(skill: Skill, root: Path, tier: Tier) -> Path:
    return own_folders(root, tier)[0].path / skill.name


def install(skills: Sequence[Skill], root: Path, tier: Tier) -> None:
    """The skills are in a staging folder, and are moved out of it."""
    for skill in skills:
        check_links(skill.file.parent)
    for skill in skills:
        put_in_place(skill.file.parent, destination(skill, root, tier))


def link(source: Path, root: Path, tier: Tier) -> list[str]:
    """A sentence on each skill."""
    found = skills_offered_by(source)
    if not found.items:
        raise ConfigError(" ".join([f"{source} holds no skill: a folder with a SKILL.md.", *found.problems]))
    links = {destination(skill, root, tier): skill.file.parent.resolve() for skill in found.items.values()}
    for place in links:
        if place.exists() and not place.is_symlink():
            raise ConfigError(f"{place} is there already. Uninstall it first.")
    for place, target in links.items():
        try:
            place.parent.mkdir(parents=True, exist_ok=True)
            place.unlink(missing_ok=True)
            place.symlink_to(target, target_is_directory=True)
        except OSError as error:
            raise ConfigError(f"{place} could not be made: {error.strerror}.") from error
    return [*(f"Linked {place.name} to {target}." for place, target in links.items()), *found.problems]


def uninstall(name: str, root: Path, tier: Tier) -> Path:
    """Remove a skill, or only its link. A broken one is known by its folder's name."""
    for folder in reversed(own_folders(root, tier)):
        skill = read_skills([folder]).items.get(name)
        links = (path for path in folder.path.glob("*") if path.is_symlink())
        named = (path for path in (*subfolders(folder.path), *links) if path.name == name)
        place = skill.file.parent if skill and skill.file.parent != folder.path else next(named, None)
        if place:
            try:
                (os.unlink if place.is_symlink() else shutil.rmtree)(place)
            except OSError as error:
                raise ConfigError(f"{place} could not be removed: {error.strerror}.") from error
            return place
    raise ConfigError(f"There is no {tier} skill named {name!r}. `--scope` chooses between user and workspace.")


def switch(names: Collection[str], root: Path, tier: Tier, *, on: bool) -> None:
    """Switching on clears the name from both files, since either would keep the skill off."""
    files = {Tier.USER: gemini_dir() / "settings.json", Tier.WORKSPACE: root / ".gemini" / "settings.json"}
    folded = {name.casefold() for name in names}
    for path in files.values() if on else [files[tier]]:
        before = disabled_in(path, "skills")
        if on:
            after = [name for name in before if str(name).strip().casefold() not in folded]
        else:
            after = [*before, *(name for name in names if name not in before)]
        if after != before:
            edit_json_file(path, partial(set_value, keys=["skills", "disabled"], value=after))


def outcome(name: str, configuration: Configuration, *, wanted_on: bool) -> str:
    """After `switch` and a reload: another file may have the last word."""
    on = not is_disabled(name, configuration.settings)
    if on == wanted_on:
        return f"{name} is {'enabled' if on else 'disabled'}."
    if on:
        return f"{name} stays enabled until this folder is trusted, since its settings do not apply."
    return f"{name} stays disabled, by `skills.disabled` in the system's settings."
