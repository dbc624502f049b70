"""Syntax errors by tree-sitter's grammars, which `languages.toml` lists. Blocks."""

import functools
import pkgutil
import re
import time
import tomllib
from collections.abc import Iterator, Sequence
from importlib import resources

from tree_sitter import Language, Node, Parser

from acp_server.base.values import value_type

PARSE_SECONDS = 1
_CHUNK_BYTES = 16_384  # other threads can run between two chunks
_QUOTED_CHARACTERS = 30

#: A line, from 1, and a message.
Error = tuple[int, str]


@value_type
class Grammar:
    name: str
    grammar: str
    suffixes: Sequence[str]
    frames: Sequence[str]
    unknown: str = ""
    macros: bool = False

    def accepts(self, text: str) -> bool:
        return not self._parse(text).has_error

    def errors(self, text: str) -> list[Error]:
        """In the order of the text. Raises `TimeoutError`."""
        lines = text.split("\n")
        return [_described(node) for node in _faults(self._parse(text)) if not self._is_unknown(node, lines)]

    def stumbles_on_unknown(self, text: str) -> bool:
        """Whether `errors` passes over any."""
        lines = text.split("\n")
        return any(self._is_unknown(node, lines) for node in _faults(self._parse(text)))

    def _is_unknown(self, fault: Node, lines: Sequence[str]) -> bool:
        around = lines[max(fault.start_point.row - 1, 0) : fault.end_point.row + 2]
        return bool(self.unknown) and any(re.search(self.unknown, line) for line in around)

    def _parse(self, text: str) -> Node:
        data, deadline = f"{text}\n".encode(errors="replace"), time.monotonic() + PARSE_SECONDS

        def read(offset: int, _: object) -> bytes:
            return data[offset : offset + _CHUNK_BYTES] if time.monotonic() < deadline else b""

        root = Parser(_language(self.grammar)).parse(data if len(data) <= _CHUNK_BYTES else read).root_node
        if time.monotonic() >= deadline:
            raise TimeoutError
        return root


@functools.cache
def grammars() -> dict[str, Grammar]:
    """By file ending."""
    table = tomllib.loads((resources.files(__package__) / "languages.toml").read_text(encoding="utf-8"))
    listed = [Grammar(name, **entry) for name, entry in table.items()]
    return {suffix: grammar for grammar in listed for suffix in grammar.suffixes}


@functools.cache
def _language(function: str) -> Language:
    return Language(pkgutil.resolve_name(function)())


def _faults(root: Node) -> Iterator[Node]:
    """The innermost nodes that hold an error."""
    pending = [root] if root.has_error else []
    while pending:
        node = pending.pop()
        if inner := [child for child in node.children if child.has_error]:
            pending += reversed(inner)
        else:
            yield node


def _described(node: Node) -> Error:
    if node.is_missing:
        return node.start_point.row + 1, f"expected {node.type if node.is_named else repr(node.type)}"
    # What parsed before the error can be swept into it, so a loose token is nearer the cause: best, an open bracket.
    tokens, opened = [child for child in node.children if not child.is_named], []
    for token in tokens:
        if token.type in ("(", "[", "{"):
            opened.append(token)
        elif token.type in (")", "]", "}"):
            del opened[-1:]
    loose = opened[-1] if opened else tokens[0] if tokens else node
    is_short = not loose.is_named and len(loose.type) <= _QUOTED_CHARACTERS
    return loose.start_point.row + 1, f"invalid syntax at or after {loose.type!r}" if is_short else "invalid syntax"
