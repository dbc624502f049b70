"""Reading the words of a bash line from its syntax tree."""

import re
from collections.abc import Iterator, Sequence
from typing import Protocol

from tree_sitter import Node

from acp_server.policy.shell import quoting
from acp_server.policy.shell.analysis import Word

SUBSTITUTIONS = {"command_substitution", "process_substitution"}
_EXPANSIONS = {"simple_expansion", "expansion", "arithmetic_expansion"}
_NUMBERS = {"$?", "$#", "$$"}
_COMPOSITE = {
    "command_name",
    "concatenation",
    "variable_assignment",
    "translated_string",
    "unary_expression",
    "binary_expression",
}
_MESSAGE = re.compile(r"\"\$\(cat <<'(\w+)'\n(.*)\n\1\n[ \t]*\)\"", re.DOTALL)
#: To find where a substitution ends, bash 3 pairs up brackets and quotes even within a here-document.
_PAIRED = re.compile(r"""(?:[^'"`()\\$]|\([^'"`()\\$#\n]*\)|"[^'"`()\\$#\n]*"|`[^'"`()\\$#\n]*`)*+""")


class WordReader(Protocol):
    def between(self, start: int, end: int) -> str: ...
    def visit(self, node: Node) -> None: ...
    def distrust(self, text: str) -> None: ...
    def joins_tests(self, node: Node) -> bool: ...


def text_of(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def split_words(reader: WordReader, nodes: Sequence[Node]) -> list[list[Node]]:
    """The pieces of each word. As in bash, blanks alone part words: the parser also parts `$"a"` and `a\\⏎b`."""
    words: list[list[Node]] = []
    is_misread = False
    for piece in _pieces(nodes):
        if not words:
            words.append([piece])
            continue
        gap = reader.between(words[-1][-1].end_byte, piece.start_byte)
        blanks = gap.replace("\\\n", "")
        if blanks.strip(" \t"):  # after `a | b | c`, the parser can take the next row for more arguments
            if not is_misread:
                reader.distrust(reader.between(words[-1][-1].end_byte, nodes[-1].end_byte))
            is_misread = True
        elif gap and not blanks:
            reader.distrust(text_of(words[-1][-1]) + gap + text_of(piece))
        if blanks:
            words.append([piece])
        else:
            words[-1].append(piece)
    return words


def read_word(reader: WordReader, pieces: Sequence[Node]) -> Word:
    parts = [_read_piece(reader, piece) for piece in pieces]
    bare = "".join(quoting.without_escapes(text_of(piece)) if _is_bare(piece) else "_" for piece in pieces)
    if bare.startswith("#") or re.search(r"\$[{\[]", bare):
        reader.distrust("".join(map(text_of, pieces)))
    splits = quoting.is_pattern(bare) or "$" in bare[:-1] or any(part.splits for part in parts)
    for index, piece in enumerate(pieces[1:]):
        if piece.type == "string" and text_of(pieces[index]) == "$":  # $"…" is the string, translated
            parts[index] = Word("")
        elif piece.type == "raw_string" and text_of(pieces[index]).endswith("$"):
            reader.distrust("$" + text_of(piece))
    value, computed = "".join(part.value for part in parts), any(part.computed for part in parts)
    is_glob = splits and not computed and not re.search(r"[$\[{(]", bare)
    return Word(value, splits or computed, splits, is_glob)


def read_expanded(reader: WordReader, node: Node, span: tuple[int, int], inert: re.Pattern[str]) -> None:
    """Read text in which bash expands. But for the substitutions that the parser found, it must run nothing."""
    start, end = span
    for child in [*(child for child in node.children if child.type in SUBSTITUTIONS), None]:
        text = reader.between(start, child.start_byte if child else end)
        if not inert.fullmatch(text) or (child and quoting.without_escapes(text).endswith("$")):
            reader.distrust(text)
        if child:
            reader.visit(child)
            start = child.end_byte


def _pieces(nodes: Sequence[Node]) -> Iterator[Node]:
    pending = list(reversed(nodes))
    while pending:
        node = pending.pop()
        if node.type in _COMPOSITE:
            pending.extend(reversed(node.children))
        else:
            yield node


def _is_bare(piece: Node) -> bool:
    return piece.type == "brace_expression" or not (piece.child_count or piece.type in ("raw_string", "ansi_c_string"))


def _message(text: str) -> str | None:
    """The text that `"$(cat <<'EOF' … EOF)"` stands for, which is how many models write a commit's message."""
    found = _MESSAGE.fullmatch(text)
    if not found or not _PAIRED.fullmatch(found[2]) or any(row.startswith(found[1]) for row in found[2].split("\n")):
        return None
    return found[2].rstrip("\n")


def _read_piece(reader: WordReader, piece: Node) -> Word:
    text = text_of(piece)
    if piece.type == "raw_string":
        return Word(text[1:-1])
    if piece.type == "ansi_c_string" and quoting.ANSI_C.fullmatch(text):
        return Word(quoting.unquote_ansi_c(text))
    if piece.type == "string" and (message := _message(text)) is not None:
        return Word(message)
    if piece.type == "string" and text.startswith('"'):
        read_expanded(reader, piece, (piece.start_byte + 1, piece.end_byte - 1), quoting.IN_DOUBLE_QUOTES)
        live = quoting.without_escapes(text)
        return Word(
            quoting.unquote_double(text[1:-1]), bool(re.search(r'`|\$[^ "]', live)), "$" in live and "@" in live
        )
    if piece.type in _EXPANSIONS and quoting.EXPANSION.fullmatch(text):
        return Word(text, computed=True, splits=text not in _NUMBERS)
    if reader.joins_tests(piece):
        return Word(text)
    if _is_bare(piece):
        if not quoting.BARE.fullmatch(text):
            reader.distrust(text)
        return Word(quoting.unquote_bare(text))
    if piece.type in SUBSTITUTIONS:
        reader.visit(piece)
    else:
        reader.distrust(text)
    return Word(text, computed=True, splits=True)
