"""Markdown that starts with YAML between two `---` lines, as skills and subagents are written."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from acp_server.base.values import value_type
from acp_server.config.files import ConfigError, read_text

MAX_HEADER_CHARACTERS = 64_000
_OPENING = re.compile(r"\s*---[ \t]*\n")
_CLOSING = re.compile(r"^(?:---|\.\.\.)[ \t]*$", re.MULTILINE)
#: A top-level key whose value is unquoted words, perhaps wrapped. People put `: ` in these, which YAML forbids.
_PROSE = re.compile(
    r"^(?P<key>[A-Za-z][\w-]*):[ \t]++(?!(?i:true|false|yes|no|on|off|null)\s*$)"
    r"(?P<words>[^\W\d_][^\n]*+(?:\n\s*[ \t]\S[^\n]*+)*+)",
    re.MULTILINE,
)
#: A top-level key whose value starts with a sign and ends on its line, such as `argument-hint: [file] [format]`.
_ONE_LINE = re.compile(r"^(?P<key>[A-Za-z][\w-]*):[ \t]++(?P<value>[^\w\s][^\n]*+)(?!\n\s*[ \t\]}])", re.MULTILINE)
_COMMENT = re.compile(r"[ \t]#(?:[ \t].*)?$", re.MULTILINE)  # not `step #2`


@value_type
class Document:
    fields: Mapping[str, Any]
    body: str


def read_document(path: Path, *, loose: bool = False) -> Document:
    """A file's front matter and body. Raises `ConfigError`.

    `loose` reads it as Claude Code does: the front matter is optional, and a line that is not YAML is text.
    """
    text = read_text(path)
    if text is None:
        raise ConfigError(f"{path}: there is no such file.")
    return parse_document(text, path, loose=loose)


def parse_document(text: str, path: Path, *, loose: bool = False) -> Document:
    """A text's front matter and body. `text` has LF line ends. Raises `ConfigError`."""
    opening = _OPENING.match(text)
    if not opening and loose and "\0" not in text:
        return Document({}, text.strip())
    if not opening:
        cause = "holds NUL bytes. Save it as UTF-8" if "\0" in text else "must start with a `---` line and its fields"
        raise ConfigError(f"{path}: {cause}.")
    closing = _CLOSING.search(text, opening.end())
    if not closing:
        raise ConfigError(f"{path}: the fields at the top need a closing `---` line.")
    if closing.start() > MAX_HEADER_CHARACTERS:
        raise ConfigError(f"{path}: the fields at the top are over the limit of {MAX_HEADER_CHARACTERS:,} characters.")
    # Padded, so that YAML's line numbers are the file's.
    header = "\n" * opening[0].count("\n") + text[opening.end() : closing.start()]
    header = header.replace("\N{NO-BREAK SPACE}", " ")  # pasted from a web page, where it looks like any other
    if loose:
        header = _ONE_LINE.sub(lambda found: _as_yaml(found, path), header)
    return Document(_fields(header, path), text[closing.end() :].strip())


def _as_yaml(line: re.Match[str], path: Path) -> str:
    try:
        _yaml(line[0], path)
    except ConfigError:
        return f"{line['key']}: {json.dumps(line['value'].strip(), ensure_ascii=False)}"
    return line[0]


def _fields(header: str, path: Path) -> dict[str, Any]:
    prose: dict[str, Any] = {}

    def take(found: re.Match[str]) -> str:
        words = " ".join(_COMMENT.sub("", found["words"]).split())
        if words.lower() in ("true", "false", "null"):
            return found[0]
        prose[found["key"]] = words
        return "\n" * found[0].count("\n")

    rest = _PROSE.sub(take, header)
    return prose | _yaml(rest, path) if rest.strip() else prose


def _yaml(text: str, path: Path) -> dict[str, Any]:
    import yaml

    try:
        # The loader in Python, since the one in C can overflow the stack on deep nesting.
        value = yaml.safe_load(text)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ConfigError(f"{path}{line}: not valid YAML ({error.problem}). Try quoting the value.") from error
    except (yaml.YAMLError, ValueError) as error:
        raise ConfigError(f"{path}: not valid YAML ({str(error).splitlines()[0]}).") from error
    except (LookupError, AttributeError) as error:  # PyYAML's own, for `!!bool maybe` and the like
        raise ConfigError(f"{path}: not valid YAML (a value does not fit its `!!` tag).") from error
    except RecursionError as error:
        raise ConfigError(f"{path}: nested too deeply.") from error
    if not isinstance(value, dict | None):
        raise ConfigError(f"{path}: expected `key: value` lines between the `---` lines.")
    return {str(key): item for key, item in (value or {}).items()}
