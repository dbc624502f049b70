"""The project's own files that its hooks run, as far as their command lines show."""

import itertools
import os
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path

_MAX_DEPTH = 4  # of the lists and objects round a command, and of `sh -c` inside `sh -c`
_ROOT = re.compile(r"\$\{?(?:GEMINI_PROJECT_DIR|GEMINI_CWD|CLAUDE_PROJECT_DIR|PWD)\b\}?")
_INTERPRETER = re.compile(r"(?:ba|z|da|fi)?sh|python[\d.]*|node|deno|bun|tsx|ts-node|ruby|perl|php|pwsh|uv|source|\.")
_SCRIPT = re.compile(r"[^-].*\.(?:(?:ba|z|fi)?sh|py|[cm]?[jt]s|tsx|rb|pl|php|ps1)", re.IGNORECASE)
_PREFIX = re.compile(r"\w+=.*|env|exec|nohup|time|if|then|else|do|[!{]")


def hook_scripts(root: Path, grants: Mapping[str, object]) -> list[Path]:
    """The files that the hooks run.

    They need not exist. Not every file that is named: a hook's log, or the code that it lints, changes all day.
    """
    lines = (line for key, groups in grants.items() if key.startswith("hooks.") for line in _lines(groups))
    paths = (path for line in lines for path in _run_by(_ROOT.sub(lambda _: "\0", line), root))
    return sorted({path for path in paths if path.is_relative_to(root) and not os.path.isdir(path)})


def _lines(written: object, depth: int = 0) -> Iterator[str]:
    match written:
        case {"command": str(line)}:
            yield line
        case {"hooks": inner} if depth < _MAX_DEPTH:
            yield from _lines(inner, depth + 1)
        case [*items] if depth < _MAX_DEPTH:
            for item in items:
                yield from _lines(item, depth + 1)


def _run_by(line: str, root: Path, depth: int = 0) -> Iterator[Path]:
    """A NUL stands for the root, whose name may hold spaces and quotes."""
    folder = root

    def place(word: str) -> Path:
        return Path(os.path.normpath(folder / word.replace("\0", str(root))))

    for program, *arguments in _commands(line):
        if "/" in program:
            yield place(program)
        if program == "cd" and arguments:
            folder = place(arguments[0])
        elif "-c" in arguments[:-1] and program.endswith("sh") and depth < _MAX_DEPTH:
            yield from _run_by(arguments[arguments.index("-c") + 1], root, depth + 1)
        elif any(_INTERPRETER.fullmatch(os.path.basename(word)) for word in (program, *arguments[:1])):
            for before, word in itertools.pairwise([program, *arguments]):
                exists = os.path.isfile(path := place(word))
                if exists or _SCRIPT.fullmatch(path.name):
                    yield path
                    if exists or not before.startswith("-"):  # or else it may be an option's value, and no script
                        break


def _commands(line: str) -> Iterator[list[str]]:
    """The words of each simple command, without its redirections."""
    lexer = shlex.shlex(line.replace("\\\n", " "), posix=True, punctuation_chars="();<>|&\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    words: list[str] = []
    try:
        for word in lexer:
            if word.strip("();<>|&\n"):
                words += [word] if words or not _PREFIX.fullmatch(word) else []
            elif "<" in word or ">" in word:
                lexer.get_token()
            elif word and words:
                yield words
                words = []
    except ValueError:  # an open quote: the shell will refuse the rest too
        pass
    if words:
        yield words
