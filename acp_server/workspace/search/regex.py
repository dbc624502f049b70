"""A search pattern, spelled so that every version of ripgrep and RE2 read it alike. Pure."""

import re
import string

from acp_server.base.values import value_type
from acp_server.workspace.errors import FileError

MAX_PATTERN_LENGTH = 8_000

_SPECIAL = r"\.+*?()|[]{}^$-"
_TOKEN = re.compile(
    r"""
      \\[pPx]\{[^}]*\}                          # \p{Greek}, \x{e9}
    | \\.
    | \[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]\\])*+\]  # a class
    | \{\d+(?:,\d*)?\}                          # a count
    | .
    """,
    re.VERBOSE | re.DOTALL,
)
_IN_CLASS = re.compile(r"\[:\^?\w+:\]|\\.|.", re.DOTALL)
_SPELT_OUT = re.compile(r"(?:[\w |()?*+^$,:;=<>'\"/@#%&!~`-]|\\[^\w])*")
_PLAIN_TEXT = re.compile(r"(?:[\w ,:;=<>'\"/@#%&!~`-]|\\[.+*?()|\[\]{}^$\\-])+", re.ASCII)


@value_type
class Regex:
    source: str
    case_sensitive: bool

    @property
    def is_spelt_out(self) -> bool:
        """Whether it can match only characters that it names."""
        return _SPELT_OUT.fullmatch(self.source) is not None

    @property
    def is_plain_text(self) -> bool:
        """Whether it is ASCII, with no operator."""
        return _PLAIN_TEXT.fullmatch(self.source) is not None

    @classmethod
    def parse(cls, pattern: str, *, literal: bool = False, case_sensitive: bool = False) -> "Regex":
        if len(pattern) > MAX_PATTERN_LENGTH:
            raise FileError(f"The pattern is longer than {MAX_PATTERN_LENGTH:,} characters. Search for a part of it.")
        if re.search("[\0\ud800-\udfff]", pattern):
            raise FileError("The pattern holds a NUL or half a surrogate pair. Search for the text around it.")
        tokens = [_literal(char) for char in pattern] if literal else [_portable(t) for t in _TOKEN.findall(pattern)]
        if "\n" in pattern or r"\n" in tokens:
            raise FileError("A match cannot span lines. Search for one line, and ask for context to see the others.")
        return cls("".join(tokens), case_sensitive)


def bad_pattern(reason: str) -> FileError:
    return FileError(
        f"Not a valid regular expression: {reason}. Escape special characters with a backslash, or set "
        "fixed_strings for plain text. Look-around and backreferences are not available."
    )


def _literal(char: str) -> str:
    return "\\" + char if char in _SPECIAL else char


def _portable(token: str) -> str:
    """RE2 takes stray braces and needless escapes such as `\\/` literally, where ripgrep 13 refuses them."""
    if token in ("{", "}"):
        return _literal(token)
    if token.startswith("[") and len(token) > 1:
        # To ripgrep, these begin nested classes and set operations.
        parts = ("\\" + part if part in "[&~" else _plain_escape(part) for part in _IN_CLASS.findall(token[1:]))
        return "[" + "".join(parts)
    return r"\b" if token in (r"\<", r"\>") else _plain_escape(token)


def _plain_escape(token: str) -> str:
    needless = len(token) == 2 and token[0] == "\\" and token[1] in string.punctuation + " " and token[1] not in "&~"
    return _literal(token[1]) if needless else token
