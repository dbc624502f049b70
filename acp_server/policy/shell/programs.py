"""The table of programs that only look, `defaults/looks.toml`, and reading a command's arguments by it. Pure."""

import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from acp_server.base.values import value_type
from acp_server.config.files import packaged_table
from acp_server.policy.shell.analysis import Word

_LISTS = ("flags", "attached", "valued", "apart", "files", "script", "needs", "deep")


@value_type
class Program:
    """The table's header explains the fields."""

    flags: frozenset[str] = frozenset()
    attached: frozenset[str] = frozenset()
    valued: frozenset[str] = frozenset()
    apart: frozenset[str] = frozenset()
    files: frozenset[str] = frozenset()
    grammar: Literal["getopt", "words", "text"] = "getopt"
    operands: Literal["text", "names", "contents"] = "text"
    script: frozenset[str] | None = None
    language: str = ""
    most: int | None = None
    only: str = ".*"
    needs: frozenset[str] = frozenset()
    deep: frozenset[str] = frozenset()
    tame: bool = False


@dataclass
class Arguments:
    #: Each by its name, as `-n` or `--lines`, with its value.
    options: list[tuple[str, Word]] = field(default_factory=list)
    operands: list[Word] = field(default_factory=list)
    #: The options and values that follow an operand. BSD's programs take them for more operands.
    late: list[Word] = field(default_factory=list)
    #: The operands again, with the `--` among them.
    with_dashes: list[str] = field(default_factory=list)

    def values(self, *names: str) -> list[Word]:
        return [value for name, value in self.options if name in names]

    def has(self, *names: str) -> bool:
        return bool(self.values(*names))

    def options_without(self, program: Program, *names: str) -> list[str]:
        """The other options, as words that the program would read the same way."""
        words = []
        for name, value in ((name, word.value) for name, word in self.options if name not in names):
            if name in program.valued | program.files | program.apart:
                words += [f"{name}={value}"] if name.startswith("--") else [name, value]
            else:
                joint = "=" if value and name.startswith("--") else ""
                words.append(name.removesuffix("#") + joint + value)
        return words


class UnknownOptionError(Exception):
    pass


@functools.cache
def programs() -> Mapping[str, Program]:
    tables = packaged_table(__file__, "../defaults/looks.toml")
    return {name: _program(table, tables) for name, table in tables.items() if not name.startswith(".")}


def _program(table: dict[str, Any], tables: Mapping[str, Any]) -> Program:
    sources = [table, *(tables[name] for name in table.get("like", "").split())]
    fields = {key: value for key, value in table.items() if key != "like"}
    for key in _LISTS:
        if lists := [source[key] for source in sources if key in source]:
            fields[key] = frozenset(_options(" ".join(lists), whole=table.get("grammar") == "words"))
    return Program(**fields)


def _options(text: str, *, whole: bool) -> Iterator[str]:
    for word in text.split():
        yield from [word] if whole or not re.match("-[^-]", word) else (f"-{letter}" for letter in word[1:])


def read_arguments(program: Program, words: Sequence[Word], *, until_operand: bool = False) -> Arguments:
    """Sort words into options and operands.

    Raises `UnknownOptionError`. With `until_operand`, the first operand and all after it are operands.
    """
    found, rest = Arguments(), iter(words)

    def following() -> Word:
        if (word := next(rest, None)) is None:
            raise UnknownOptionError
        found.late += [word] if found.operands else []
        return word

    for word in rest:
        if program.grammar == "text" or word.value == "-" or not word.value.startswith("-"):
            found.operands += [word, *(rest if until_operand else ())]
            found.with_dashes.append(word.value)
        elif word.value == "--" and program.grammar == "getopt":
            others = list(rest)
            found.operands += others
            found.with_dashes += [each.value for each in (word, *others)]
        else:
            found.late += [word] if found.operands else []
            for name, value in _split(program, word):
                found.options.append((name, following() if value is None else Word(value)))
    return found


def _split(program: Program, word: Word) -> Iterator[tuple[str, str | None]]:
    """The options in one word, each with its value, or with None if that is the next word."""
    text, valued = word.value, program.valued | program.files
    if text.startswith("--") or program.grammar == "words":
        name, equals, value = text.partition("=")
        if name not in program.flags | valued or (word.computed and name in program.files):
            raise UnknownOptionError
        yield name, None if name in valued and not equals else value
    elif "-#" in program.flags and re.fullmatch("-[0-9]+", text):
        yield "-#", text[1:]
    elif word.computed:  # a pattern could turn into any letters
        raise UnknownOptionError
    else:
        for end, letter in enumerate(text[1:], 2):
            name, value = f"-{letter}", text[end:]
            if name in valued or name in program.attached:
                yield name, value or ("" if name in program.attached else None)
                return
            if name not in program.flags and (name not in program.apart or value):
                raise UnknownOptionError
            yield name, None if name in program.apart else ""
