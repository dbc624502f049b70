"""Putting a command's arguments into a shell line so that they stay one literal word. Pure.

The line is read up to each placeholder to learn which quotes are open there. Where that is in doubt it is refused.
"""

import re
from collections.abc import Callable

from acp_server.base.powershell import for_double_quotes, for_single_quotes

ARGS = "{{args}}"

#: Expansions that are complete and hold no quotes, so that they leave the quoting as it was.
_CLOSED = r"""\$\{[^{}'"`\\$]*\}|\$\(\([^()'"`\\]*\)\)|`[^`\\]*`|\$\$"""
_UNSURE = r"""`|\$\{|\$\[|\$\(\(|\$?\\\n|[\\$]\Z"""
_BARE = re.compile(
    rf"""{_CLOSED}|<<<|(?<![^\s;&|(])\#[^\n]*\n"""
    rf"""|(?P<unsure>\$\\\n|(?!\\\n)(?:{_UNSURE})|<<|\(\(|(?<![^\s;&|()<>])\#|\w\[[^\]]*\Z)"""
    r"""|\\.|(?P<opens>\$'|['"(])|(?P<closes>\))|(?P<case>\bcase\s)|.""",
    re.DOTALL,
)
_WITHIN = {
    "(": _BARE,
    '"': re.compile(rf"""{_CLOSED}|(?P<unsure>{_UNSURE})|\\.|\$(?P<opens>\()|(?P<closes>")|.""", re.DOTALL),
    "'": re.compile(r"(?P<closes>')|[^']+"),
    "$'": re.compile(r"\\.|(?P<unsure>\\)|(?P<closes>')|.", re.DOTALL),
}
_POWERSHELL = re.compile(r"""(?:[^'"`#@\u2018-\u201e]|'[^'\u2018-\u201e]*'|"[^"`(\u2018-\u201e]*")*+""")
_POWERSHELL_OPEN = re.compile(r"""(?:'[^'\u2018-\u201e]*|"[^"`(\u2018-\u201e]*(?<![$]))?""")


class UnquotableError(Exception):
    def __init__(self) -> None:
        super().__init__(
            f"`{ARGS}` cannot be quoted safely where it stands in a shell block (in backticks, a here-document, "
            f"a comment, arithmetic or `${{…}}`, or after `\\` or `$`). Start the block with `words={ARGS};` and use "
            '`"$words"`'
        )


def with_arguments(line: str, arguments: str, *, powershell: bool = False) -> str:
    """Put them in as one word, or none if empty. Raises `UnquotableError`, whatever they are."""
    quote: Callable[[str, str], str] = _for_powershell if powershell else _for_bash
    first, *rest = line.split(ARGS)
    result = template = first
    for piece in rest:
        result += quote(template, arguments) + piece
        template += quote(template, arguments and "x") + piece
    return result


def _for_bash(before: str, arguments: str) -> str:
    quote = _open_quote(before)
    if not arguments:
        return ""
    word = "'" + arguments.replace("'", "'\\''") + "'"
    return f"{quote[-1:]}{word}{quote}"  # leaves the template's quotes, and enters them again


def _open_quote(text: str) -> str:
    opened, position = ["("], 0
    while found := _WITHIN[opened[-1]].match(text, position):
        position = found.end()
        match found.lastgroup:
            case "opens":
                opened.append(found["opens"])
            case "closes" if len(opened) > 1:
                opened.pop()
            case "unsure":
                raise UnquotableError
            case "case" if len(opened) > 1:  # its patterns end in a `)` that closes nothing
                raise UnquotableError
    return opened[-1].strip("(")


def _for_powershell(before: str, arguments: str) -> str:
    closed = _POWERSHELL.match(before)
    rest = before[closed.end() :] if closed else before
    if not _POWERSHELL_OPEN.fullmatch(rest):
        raise UnquotableError
    if rest.startswith('"'):
        return for_double_quotes(arguments)
    doubled = for_single_quotes(arguments)
    return doubled if rest or not arguments else f"'{doubled}'"
