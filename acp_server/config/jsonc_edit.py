"""Changing one value in JSON with comments, as a person would: the rest of the text stays as it was.

New text follows the document's indentation, line ends and use of trailing commas. Where a key is repeated, the last
one counts. Text that is not valid raises `json.JSONDecodeError`.
"""

import json
import re
from collections.abc import Sequence
from typing import Any

from acp_server.base.values import value_type

# A string or comment that is never closed is stepped over whole, or each later opening would scan the rest again.
_STRING = r'"(?:[^"\\]|\\.)*+"?'
_COMMENT = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*[\s\S]*?\*/)|/\*[\s\S]*")
_TRAILING_COMMA = re.compile(rf"{_STRING}|[\[{{,]\s*+,|(,)(?=\s*[\]}}])")
_BETWEEN_VALUES = re.compile(r"[\s,:]*")
_LINE_END = re.compile(r"\r\n|\r|\n")
_DECODER = json.JSONDecoder()


def as_plain_json(text: str) -> str:
    """The text with spaces for its comments and trailing commas, so that a parser's positions and lines stay true."""
    return _blank(_TRAILING_COMMA, _blank(_COMMENT, text))


def set_value(text: str, keys: Sequence[str], value: Any) -> str:
    """Put `value` at the path `keys`, making the objects on the way. ValueError if another value is in the way.

    Comments inside a replaced value go with it, so a list that only grows is added to instead.
    """
    if not as_plain_json(text).strip():
        newline = _newline(text)
        separator = newline if text and not text.endswith(("\r", "\n")) else ""
        text += f"{separator}{{}}{newline}"
    document = _Document(text)
    node, missing = document.find(keys)
    if not missing:
        return _change(document, keys, node, value)
    for key in reversed(missing[1:]):
        value = {key: value}
    if isinstance(node.value, dict):
        return document.append(node, missing[0], value)
    if node.value is None:
        return document.replace(node, {missing[0]: value})
    raise ValueError(f"{node.key or 'the document'} is not an object")


def remove_value(text: str, keys: Sequence[str]) -> str:
    """Remove the key at the end of the path `keys`, if it is there. Comments around it stay."""
    while as_plain_json(text).strip():
        document = _Document(text)
        node, missing = document.find(keys)
        if missing:
            break
        text = document.remove(document.find(keys[:-1])[0], node)
    return text


@value_type
class _Node:
    key: str | None
    value: Any
    start: int  # of its key, if it has one
    value_start: int
    end: int


class _Document:
    def __init__(self, text: str) -> None:
        self.text = text
        self._code = _blank(_COMMENT, text)
        self._plain = _blank(_TRAILING_COMMA, self._code)
        json.loads(self._plain)
        self._root = self._node_at(self._skip(0), keyed=False)
        self._newline = _newline(text)
        first_indent = re.search(r'[\r\n]([ \t]+)"', self._plain)
        self._indent_step = first_indent[1] if first_indent else "  "

    def find(self, keys: Sequence[str]) -> tuple[_Node, Sequence[str]]:
        """The deepest node on the path, and the keys that lead on from it."""
        node = self._root
        for depth, key in enumerate(keys):
            if not isinstance(node.value, dict) or key not in node.value:
                return node, keys[depth:]
            node = [child for child in self._children(node) if child.key == key][-1]
        return node, ()

    def replace(self, node: _Node, value: Any) -> str:
        indent = self._indent_at(node.start) if self._starts_line(node.start) else None
        return self.text[: node.value_start] + self._render(value, indent) + self.text[node.end :]

    def append(self, parent: _Node, key: str | None, value: Any) -> str:
        text, children, close = self.text, self._children(parent), parent.end - 1
        last = children[-1] if children else None
        label = "" if key is None else f"{self._render(key, None)}: "
        # After any comments, so that each stays beside the entry that it describes.
        position = len(text[:close].rstrip())
        if not _LINE_END.search(text, parent.value_start, close) and (last or key is None):
            addition = (" " if last else "") + label + self._render(value, None)
            tail = text[position:]
        else:
            outer = self._indent_at(parent.value_start)
            indent = self._indent_at(last.start) if last and self._starts_line(last.start) else None
            indent = outer + self._indent_step if indent is None else indent
            position = match.start() if (match := _LINE_END.search(text, position, close)) else position
            addition = self._newline + indent + label + self._render(value, indent)
            tail = text[position:] if match else self._newline + outer + text[close:]
        if last is None:
            return text[:position] + addition + tail
        if self._comma_after(last) is not None:
            return text[:position] + addition + "," + tail
        return text[: last.end] + "," + text[last.end : position] + addition + tail

    def remove(self, parent: _Node, node: _Node) -> str:
        text, start, end = self.text, node.start, node.end
        if (comma := self._comma_after(node)) is not None:
            text = text[:comma] + text[comma + 1 :]
        elif earlier := self._children(parent)[:-1]:
            comma = self._code.index(",", earlier[-1].end)
            text, start, end = text[:comma] + text[comma + 1 :], start - 1, end - 1
        before, after = text[:start], text[end:].lstrip(" \t")
        if _line_start(text, start) == len(before.rstrip(" \t")) and (line_end := _LINE_END.match(after)):
            return before.rstrip(" \t") + after[line_end.end() :]
        return before + after

    def _children(self, parent: _Node) -> list[_Node]:
        children, position = [], parent.value_start + 1
        while (position := self._skip(position)) < parent.end - 1:
            children.append(self._node_at(position, keyed=isinstance(parent.value, dict)))
            position = children[-1].end
        return children

    def _node_at(self, start: int, *, keyed: bool) -> _Node:
        key, key_end = _DECODER.raw_decode(self._plain, start) if keyed else (None, start)
        value_start = self._skip(key_end)
        value, end = _DECODER.raw_decode(self._plain, value_start)
        return _Node(key, value, start, value_start, end)

    def _skip(self, position: int) -> int:
        gap = _BETWEEN_VALUES.match(self._plain, position)
        return gap.end() if gap else position

    def _comma_after(self, node: _Node) -> int | None:
        comma = self._code.find(",", node.end, self._skip(node.end))
        return None if comma < 0 else comma

    def _starts_line(self, position: int) -> bool:
        return not self._code[_line_start(self.text, position) : position].strip()

    def _indent_at(self, position: int) -> str:
        line = self.text[_line_start(self.text, position) : position]
        return line.removesuffix(line.lstrip(" \t"))

    def _render(self, value: Any, indent: str | None) -> str:
        """Objects get a line for each key, unless `indent` is None. Everything else takes one line."""
        if indent is None or not isinstance(value, dict) or not value:
            return json.dumps(value, ensure_ascii=False)
        inner = indent + self._indent_step
        lines = [f"{inner}{self._render(key, None)}: {self._render(item, inner)}" for key, item in value.items()]
        return self._newline.join(["{", f",{self._newline}".join(lines), indent + "}"])


def _change(document: _Document, keys: Sequence[str], node: _Node, value: Any) -> str:
    old = node.value
    if isinstance(old, list) and isinstance(value, list) and _same(old, value[: len(old)]):
        for item in value[len(old) :]:
            document = _Document(document.append(document.find(keys)[0], None, item))
        return document.text
    return document.text if _same(old, value) else document.replace(node, value)


def _same(one: Any, other: Any) -> bool:
    # Not ==, for which true is 1.
    return json.dumps(one, sort_keys=True) == json.dumps(other, sort_keys=True)


def _blank(pattern: re.Pattern[str], text: str) -> str:
    """Spaces for what the pattern's group matches. Its other branches step over text that must stay."""
    return pattern.sub(lambda match: re.sub(r"[^\r\n]", " ", match[1]) if match[1] else match[0], text)


def _newline(text: str) -> str:
    first = _LINE_END.search(text)
    return first[0] if first else "\n"


def _line_start(text: str, position: int) -> int:
    return max(text.rfind("\n", 0, position), text.rfind("\r", 0, position)) + 1
