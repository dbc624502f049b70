"""Syntax errors in the languages for which a grammar alone is a poor judge: Python, C and C++. Blocks."""

import ast
import re
import warnings

from acp_server.features.code.syntax.grammars import Error, Grammar

#: Lines that a Python newer than ours may accept: type parameters, nested quotes in f-strings, and so on.
_NEWER_PYTHON = re.compile(
    r"""^\s*(type\s+\w+\s*[=\[]|(class|def|async\s+def)\s+\w+\[|lazy\s+\w|except\b[^(]*,)"""
    r"""|(?i:\b(r?[ft]|[ft]r))["']|[\[({]\s*\*.*\bfor\b"""
)
_C_TOKEN = re.compile(
    r"""//(?:\\\n|[^\n])*|/\*.*?\*/|\bR"(\w*)\(.*?\)\1"|"(?:\\.|[^"\\\n])*"|(?<!\d)'(?:\\.|[^'\\\n])+'"""
    r"""|^[ \t]*\#[ \t]*(?P<directive>\w*)(?P<rest>(?:\\\n|/\*.*?\*/|[^\n])*)|(?P<bracket>[()\[\]{}])""",
    re.DOTALL | re.MULTILINE,
)
_CLOSING = {"(": ")", "[": "]", "{": "}"}
#: An assignment, a jump or a call, with no word in capitals that could be a macro.
_C_STATEMENT = re.compile(
    r"\s+(?!.*\b(_|[A-Z][A-Z_\d]+\b))(return\b.*|break|continue|.*\s=\s.*[\w)\]\"]|[\w.>-]+\(.*\))"
)
_NAME = "<an edit>"

warnings.filterwarnings("ignore", module=_NAME)  # such as of an unknown escape, which would quote the text in our log


def python_error(text: str) -> SyntaxError | None:
    try:
        ast.parse(text.encode(errors="replace").decode(), _NAME)
    except SyntaxError as error:
        return error
    except ValueError:  # a null character
        return None
    return None


def python_errors(text: str, grammar: Grammar) -> tuple[list[Error], bool]:
    """The errors, and whether they are certain. Python's own parser judges, unless the code may be too new for it."""
    if not (error := python_error(text)):
        return [], True
    line = error.lineno or 1
    may_be_newer = error.msg.startswith("f-string") or _NEWER_PYTHON.search("".join(text.split("\n")[line - 1 : line]))
    if may_be_newer and not isinstance(error, IndentationError):
        return grammar.errors(text), False
    return [(line, re.sub(r" \(detected at line \d+\)| on line \d+", "", error.msg))], True


def c_errors(text: str, grammar: Grammar) -> list[Error]:
    """What no macro is likely to explain: a bracket without its partner, or a plain statement without its semicolon."""
    if unpaired := _unpaired_bracket(text):
        return [(text.count("\n", 0, unpaired[0]) + 1, unpaired[1])]
    lines = text.split("\n")

    def is_plain(line: int) -> bool:
        this, following = "".join(lines[line - 1 : line]), "".join(lines[line : line + 1])
        goes_on = indent_of(following) > indent_of(this) or not re.match(r"\s*([a-z}]|$)", following)
        return bool(_C_STATEMENT.fullmatch(this)) and not goes_on

    return [(line, message) for line, message in grammar.errors(text) if message == "expected ';'" and is_plain(line)]


def indent_of(line: str) -> int:
    return len(line) - len(line.lstrip())


def _unpaired_bracket(text: str) -> tuple[int, str] | None:
    """Its offset and a message. Of each `#if`, only the first branch that can be compiled counts."""
    opened: list[tuple[int, str]] = []
    branches: list[str] = []  # for each open `#if`: "taking", "waiting" or "done"
    for token in _C_TOKEN.finditer(text):
        directive, bracket = token["directive"] or "", token["bracket"]
        if directive.startswith("if"):
            branches.append("waiting" if token["rest"].split()[:1] == ["0"] else "taking")
        elif directive.startswith("el") and branches:
            branches[-1] = "taking" if branches[-1] == "waiting" else "done"
        elif directive == "endif":
            del branches[-1:]
        elif not bracket or any(branch != "taking" for branch in branches):
            continue
        elif bracket in _CLOSING:
            opened.append((token.start(), bracket))
        elif not opened:
            return token.start(), f"unmatched {bracket!r}"
        elif _CLOSING[opened[-1][1]] != bracket:
            break
        else:
            opened.pop()
    return (opened[-1][0], f"{opened[-1][1]!r} was never closed") if opened else None
