"""The first syntax error in JSON, TOML or YAML. Blocks."""

import json
import re
import tomllib
from collections.abc import Callable
from pathlib import Path

from acp_server.config.jsonc_edit import as_plain_json
from acp_server.features.code.syntax.grammars import Error, grammars

#: Files that end in `.json`, but whose programs take comments and trailing commas.
_COMMENTED = re.compile(
    r"/(\.(vscode|zed|gemini|devcontainer|config)/.*|[tj]sconfig[^/]*|[^/]*settings|keybindings|keymap|launch|tasks"
    r"|\.[^/]*rc|\.?devcontainer|deno|biome|turbo|nx|rush|typedoc|tslint|cspell|api-extractor|pyrightconfig"
    r"|language-configuration|appsettings[^/]*|[^/]*-color-theme)\.json$",
    re.IGNORECASE,
)
_TEMPLATE = re.compile(r"(?<!\$)\{\{|\{%|<%")


def data_checker(path: Path, before: str | None) -> Callable[[str], list[Error]] | None:
    """What judges this file, if it is data. Its earlier text shows which dialect of JSON it is in."""
    match path.suffix.lower():
        case ".json" if not _COMMENTED.search(path.as_posix()):
            return lambda text: _json(text) and (_commented_json(text) if _has_comments(before) else _json(text))
        case ".json" | ".jsonc" | ".code-workspace" | ".code-snippets":
            return _commented_json
        case ".ipynb" | ".geojson" | ".webmanifest":
            return _json
        case ".jsonl" | ".ndjson":
            return _json_lines
        case ".json5":
            return lambda text: grammars()[".js"].errors(f"({text}\n)")[:1] if text.strip() else []
        case ".toml":
            return _toml
        case ".yaml" | ".yml":
            return _yaml
    return None


def is_template(text: str, line: int) -> bool:
    """Whether an error may come of a template, such as a Helm chart, which is data only once it is filled in."""
    return any(_TEMPLATE.search(each) for each in text.split("\n")[max(line - 2, 0) : line + 1])


def _has_comments(text: str | None) -> bool:
    return text is not None and as_plain_json(text) != text


def _json(text: str) -> list[Error]:
    try:
        if text.strip():
            json.loads(text, parse_int=str)
    except json.JSONDecodeError as error:
        return [(error.lineno, error.msg.removesuffix(" at").removesuffix(" starting"))]
    return []


def _commented_json(text: str) -> list[Error]:
    return _json(text) and _json(as_plain_json(text))


def _json_lines(text: str) -> list[Error]:
    return [(number, message) for number, line in enumerate(text.split("\n"), 1) for _, message in _json(line)]


def _toml(text: str) -> list[Error]:
    try:
        tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        message, _, place = str(error).rpartition(" (at ")
        line = re.match(r"line (\d+)", place)
        return [(int(line[1]) if line else text.count("\n") + 1, message)]
    return []


def _yaml(text: str) -> list[Error]:
    import yaml

    try:
        # Parsed but not loaded, so that a program's own tags pass and no alias is expanded.
        for _ in yaml.parse(text.encode(errors="replace"), getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            pass
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        return [(line, " ".join(filter(None, [error.problem, error.context])))]
    except yaml.YAMLError:  # a control character
        return []
    return []
