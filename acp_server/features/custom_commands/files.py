"""Finding and reading command files, and naming the commands."""

import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from acp_server.base.values import value_type
from acp_server.config.configuration import Configuration
from acp_server.config.definition_folders import Definitions, Folder, Tier
from acp_server.config.extension import Extension
from acp_server.config.files import ConfigError, parse_toml, read_text
from acp_server.config.paths import gemini_dir, is_home

if TYPE_CHECKING:
    from acp_server.features.custom_commands.template import Segment

MAX_COMMANDS = 1000  # in one `commands` folder
MAX_FOLDERS = 1000
MAX_DESCRIPTION = 200


@value_type
class CustomCommand:
    name: str
    description: str
    segments: Sequence["Segment"]
    takes_arguments: bool  # whether the prompt has a place for them
    path: Path
    folder: Folder


def command_folders(configuration: Configuration, extensions: Sequence[Extension]) -> list[Folder]:
    """The one that wins a name comes first."""
    root = configuration.project
    ours = configuration.trusted and not is_home(root)
    return [
        *([Folder(root / ".gemini" / "commands", Tier.WORKSPACE)] if ours else []),
        Folder(gemini_dir() / "commands", Tier.USER),
        *(Folder(extension.path / "commands", Tier.EXTENSION, extension.name) for extension in extensions),
    ]


def read_commands(folders: Sequence[Folder]) -> Definitions[CustomCommand]:
    commands: dict[str, CustomCommand] = {}
    problems: list[str] = []
    for folder in folders:
        paths = list(islice(_files(folder.path, problems), MAX_COMMANDS + 1))
        if len(paths) > MAX_COMMANDS:
            problems.append(f"{folder.path}: only the first {MAX_COMMANDS:,} commands are read.")
        for path in paths[:MAX_COMMANDS]:
            name = ":".join(map(_word, path.relative_to(folder.path).with_suffix("").parts))
            try:
                command = _read(name, path, folder)
            except ConfigError as error:
                problems.append(f"`/{name}` was left out. {error}")
                continue
            first = commands.setdefault(name, command)
            if first is not command and folder.tier is Tier.EXTENSION:
                commands[_qualified(command)] = command
            elif first is not command and first.folder == folder:
                problems.append(f"{path} was left out: {first.path} is `/{name}` too. Rename one of them.")
    return Definitions(commands, problems)


def named_around(commands: Mapping[str, CustomCommand], taken: Collection[str]) -> dict[str, CustomCommand]:
    """A command whose name a built-in one has stays within reach under its owner's."""
    return {_qualified(command) if name in taken else name: command for name, command in commands.items()}


def _qualified(command: CustomCommand) -> str:
    return f"{_word(command.folder.owner)}.{command.name}"


def _word(text: str) -> str:
    return re.sub(r"[^\w.-]", "_", text)


def _files(top: Path, problems: list[str]) -> Iterator[Path]:
    seen = set()
    for walked, (folder, folders, files) in enumerate(os.walk(top, followlinks=True)):
        if walked == MAX_FOLDERS:
            problems.append(f"{top}: only the first {MAX_FOLDERS:,} folders are searched for commands.")
            return
        if (real := os.path.realpath(folder)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        # Hidden ones are editors' locks and macOS's `._` files.
        yield from (Path(folder, name) for name in sorted(files) if name.lower().endswith(".toml") and name[0] != ".")


def _read(name: str, path: Path, folder: Folder) -> CustomCommand:
    from acp_server.features.custom_commands.template import TemplateError, parse_template

    fields = {key.lower(): value for key, value in parse_toml(read_text(path) or "", path).items()}
    prompt, description = fields.get("prompt"), fields.get("description", "")
    if not isinstance(prompt, str) or not prompt.strip():
        raise ConfigError(f'{path}: needs a line such as `prompt = "Explain {{{{args}}}}"`.')
    if not isinstance(description, str):
        raise ConfigError(f"{path}: `description` must be text, in quotes.")
    try:
        segments = parse_template(prompt)
    except TemplateError as error:
        raise ConfigError(f"{path}: {error}.") from error
    description = " ".join(description.split())[:MAX_DESCRIPTION] or f"Run {path.name}"
    description = f"[{folder.extension}] {description}" if folder.extension else description
    return CustomCommand(name, description, segments, "{{args}}" in prompt, path, folder)
