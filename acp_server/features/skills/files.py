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
from acp_server.config.paths import gemini_dir, is_home, real_path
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
    hint: str = ""  # what to type after its slash command
    for_model: bool = True
    for_user: bool = True


def is_claudes(file: Path) -> bool:
    """Whether a skill was written for Claude Code, whose format asks for less. It may be linked from there."""
    return any(".claude/skills/" in form.as_posix() for form in (file, real_path(file)))


def own_folders(root: Path, tier: Tier) -> list[Folder]:
    """The user's or the workspace's. We install into the first, and the second wins a name."""
    base = root if tier is Tier.WORKSPACE else gemini_dir().parent
    return [Folder(base / name / "skills", tier) for name in (".gemini", ".agents")]


def project_folders(root: Path) -> list[Folder]:
    """All that a project's skills are read from. Claude Code's folder is never written to."""
    claudes = Folder(root / ".claude" / "skills", Tier.WORKSPACE)
    return [] if is_home(root) else [claudes, *own_folders(root, Tier.WORKSPACE)]


def skill_folders(configuration: Configuration, extensions: Sequence[Extension]) -> list[Folder]:
    """The one that wins a name comes last."""
    root = configuration.project
    return [
        Folder(_BUILT_IN, Tier.BUILT_IN),
        *(Folder(extension.path / "skills", Tier.EXTENSION, extension.name) for extension in extensions),
        *own_folders(root, Tier.USER),
        *(project_folders(root) if configuration.trusted else []),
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
    loose = is_claudes(file)
    document = read_document(file, loose=loose)
    fields = {key.lower().replace("_", "-"): value for key, value in document.fields.items()}
    name, description = fields.get("name") or file.parent.name, fields.get("description")
    if loose:
        description = _as_typed(description) or _first_paragraph(document.body)
    if not isinstance(description, str) or not description.strip():
        raise ConfigError(f"{file}: needs a `description:` line, whose text says when the skill is of use.")
    name = re.sub(r"[^\w.-]+", "-", str(name)).strip(".-") if isinstance(name, str | int) else ""
    if not 0 < len(name) <= MAX_NAME:
        raise ConfigError(f"{file}: `name` must be up to {MAX_NAME} letters, digits and hyphens.")
    return Skill(
        name,
        " ".join(f"{description} {_as_typed(fields.get('when-to-use'))}".split())[:MAX_DESCRIPTION],
        file,
        folder,
        " ".join(_as_typed(fields.get("argument-hint")).split())[:MAX_NAME],
        for_model=_as_typed(fields.get("disable-model-invocation")).lower() not in ("true", "yes", "on", "1"),
        for_user=_as_typed(fields.get("user-invocable")).lower() not in ("false", "no", "off", "0"),
    )


def _as_typed(value: object) -> str:
    """A field that is meant as text. YAML takes `[file]` for a list."""
    if isinstance(value, list):
        return f"[{', '.join(item for item in value if isinstance(item, str))}]"
    return str(value).strip() if isinstance(value, str | int | float) else ""


def _first_paragraph(body: str) -> str:
    """The first that is more than a heading, if any is."""
    prose = re.sub(r"(?m)^#+ .*", "", body).strip()
    return re.split(r"\n\s*\n", prose or body.lstrip("# "), maxsplit=1)[0]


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
