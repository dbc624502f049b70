"""Finding and reading skills."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from acp_server.base.values import value_type
from acp_server.config.configuration import Configuration
from acp_server.config.definition_folders import Definitions, Folder, Tier
from acp_server.config.extension import Extension
from acp_server.config.files import ConfigError
from acp_server.config.front_matter import read_document
from acp_server.config.paths import gemini_dir, is_home
from acp_server.config.settings import Settings

SKILL_FILE = "SKILL.md"
MAX_SKILLS = 1000  # in one `skills` folder
MAX_NAME = 100
MAX_DESCRIPTION = 2000
_BUILT_IN = Path(__file__).with_name("built_in")


@value_type
class Skill:
    name: str  # safe as the name of a folder and of a slash command
    description: str  # one line
    file: Path
    folder: Folder


def own_folders(root: Path, tier: Tier) -> list[Folder]:
    """The user's or the workspace's. We install into the first, and the second wins a name."""
    base = root if tier is Tier.WORKSPACE else gemini_dir().parent
    return [Folder(base / name / "skills", tier) for name in (".gemini", ".agents")]


def skill_folders(configuration: Configuration, extensions: Sequence[Extension]) -> list[Folder]:
    """The one that wins a name comes last."""
    root = configuration.root
    return [
        Folder(_BUILT_IN, Tier.BUILT_IN),
        *(Folder(extension.path / "skills", Tier.EXTENSION, extension.name) for extension in extensions),
        *own_folders(root, Tier.USER),
        *(own_folders(root, Tier.WORKSPACE) if configuration.trusted and not is_home(root) else []),
    ]


def why_off(settings: Settings) -> str:
    """Empty if skills may be used."""
    if not settings.admin.skills.enabled:
        return "Skills are switched off by `admin.skills.enabled`."
    return "" if settings.skills.enabled else "Skills are switched off by `skills.enabled`."


def is_disabled(name: str, settings: Settings) -> bool:
    return name.casefold() in map(str.casefold, settings.skills.disabled)


def read_skills(folders: Sequence[Folder]) -> Definitions[Skill]:
    skills: dict[str, Skill] = {}
    problems = []
    for folder in folders:
        files = skill_files(folder.path)
        if len(files) > MAX_SKILLS:
            problems.append(f"{folder.path}: only the first {MAX_SKILLS:,} skills are read.")
        for file in files[:MAX_SKILLS]:
            try:
                skill = read_skill(file, folder)
            except ConfigError as error:
                problems.append(f"A skill was left out. {error}")
                continue
            if (other := skills.get(skill.name)) and other.folder == folder:
                problems.append(f"{file} was left out: {other.file} is named `{skill.name}` too. Rename one of them.")
            else:
                skills[skill.name] = skill
    return Definitions(dict(sorted(skills.items())), problems)


def read_skill(file: Path, folder: Folder) -> Skill:
    fields = {key.lower(): value for key, value in read_document(file).fields.items()}
    name, description = fields.get("name") or file.parent.name, fields.get("description")
    if not isinstance(description, str) or not description.strip():
        raise ConfigError(f"{file}: needs a `description:` line, whose text says when the skill is of use.")
    name = re.sub(r"[^\w.-]+", "-", str(name)).strip(".-") if isinstance(name, str | int) else ""
    if not 0 < len(name) <= MAX_NAME:
        raise ConfigError(f"{file}: `name` must be up to {MAX_NAME} letters, digits and hyphens.")
    return Skill(name, " ".join(description.split())[:MAX_DESCRIPTION], file, folder)


def skill_files(top: Path) -> list[Path]:
    """That of the folder itself, and those one level down."""
    return [file for folder in (top, *subfolders(top)) if (file := skill_file_in(folder))]


def skill_file_in(folder: Path) -> Path | None:
    if os.path.lexists(usual := folder / SKILL_FILE):
        return usual
    return next((folder / name for name in _names(folder) if name.lower() == SKILL_FILE.lower()), None)


def subfolders(top: Path) -> Iterator[Path]:
    return filter(os.path.isdir, (top / name for name in _names(top) if name[0] != "." and name != "node_modules"))


def watched_in(top: Path) -> list[Path]:
    """The paths to watch, where `*` is any entry. Not the tree: a skill can bundle thousands of files."""
    files = (skill_file_in(folder) or folder / SKILL_FILE for folder in (top, *subfolders(top)))
    return [] if top == _BUILT_IN else [top / "*", *files]


def _names(folder: Path) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []
