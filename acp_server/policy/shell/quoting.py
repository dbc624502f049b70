"""Bash's quoting rules, and what text must look like to run nothing.

The parser takes some text for inert that bash expands, so each such piece is checked against a pattern here.
"""

import re

_NAME = r"(?:[A-Za-z_]\w*+|\d++|[-@*#?$!])"
_OPERAND = r"(?:[\w ./:,=+*?%#@~^-]|\$\w|\$\{\w+\})*+"
# Not `=`, which assigns; nor `!`, `@` or a computed offset or subscript, which evaluate the value as code.
_PARAMETER = rf"\$(?:{_NAME}|\{{\#?{_NAME}(?:\[(?:\d+|[@*])\])?(?:(?::?[-+?]|[#%/^,]){_OPERAND}|(?::\d+){{1,2}})?\}})"
# Arithmetic evaluates its variables' values: see `hazards.of_arithmetic`. Bash itself sets none in lower case.
_TERM = r"(?:[ +*/%-]|(?:\d++|\$?[a-z]\w*+)(?![\w$]))"
_ARITHMETIC = rf"\$\(\((?:{_TERM}|\({_TERM}++\))++\)\)"
_LONE_DOLLAR = r"\$(?![({\[]|\\\n)"

EXPANSION = re.compile(f"{_PARAMETER}|{_ARITHMETIC}", re.ASCII)
BARE = re.compile(r"(?:[^ \t\n\r\\'\"`$;&|<>()]|\\[^\n]|\$(?![({\['\"\\]))++")
IN_DOUBLE_QUOTES = re.compile(rf'(?:[^\\`$"]|\\.|{EXPANSION.pattern}|{_LONE_DOLLAR})*+', re.ASCII | re.DOTALL)
IN_DOCUMENT = re.compile(rf"(?:[^\\`$]|\\.|{EXPANSION.pattern}|{_LONE_DOLLAR})*+", re.ASCII | re.DOTALL)
ANSI_C = re.compile(r"\$'(?:[^\\']|\\[^c])*+'")
NUMBER = re.compile(rf"-?\d*|\{{\d+\.\.\d+\}}|{_ARITHMETIC}", re.ASCII)
ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)\+?=", re.ASCII)

_ANSI_C_ESCAPE = re.compile(r"\\(?:([0-7]{1,3})|x([0-9a-fA-F]{1,2})|u([0-9a-fA-F]{1,4})|U([0-9a-fA-F]{1,8})|(.))")
_LETTER_ESCAPES = dict(zip("abeEfnrtv\\'\"?", "\a\b\x1b\x1b\f\n\r\t\v\\'\"?", strict=True))


def arithmetic_operands(line: str) -> set[str]:
    return {name for text in re.findall(_ARITHMETIC, line, re.ASCII) for name in re.findall(r"[a-z]\w*", text)}


def unquote_bare(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text.replace("\\\n", ""))


def unquote_double(text: str) -> str:
    return re.sub(r'\\(?:([$`"\\])|\n)', r"\1", text)


def unquote_ansi_c(text: str) -> str:
    return _ANSI_C_ESCAPE.sub(_unescape, text[2:-1]).partition("\0")[0]


def without_escapes(text: str) -> str:
    return re.sub(r"\\.", "_", text, flags=re.DOTALL)


def is_pattern(bare: str) -> bool:
    """Whether the unquoted characters of a word make it a glob or a brace expansion."""
    braced = bare.partition("{")[2].rpartition("}")[0]
    return "*" in bare or "?" in bare or "]" in bare.partition("[")[2] or "," in braced or ".." in braced


def _unescape(match: re.Match[str]) -> str:
    if match[1]:
        return chr(int(match[1], 8) & 0xFF)
    if digits := match[2] or match[3] or match[4]:
        return chr(min(int(digits, 16), 0x10FFFF))
    return _LETTER_ESCAPES.get(match[5], match[0])
