"""A PowerShell line is believed if it is plain commands, joined by `;`, `|`, `&&` or `||`. Any other is in doubt.

tree-sitter-powershell 0.26 would not do: it rejects `--flag=value` and `--`, and splits `a"b c"d` without an error.
"""

import re
from collections.abc import Iterator, Sequence

from acp_server.policy.shell.analysis import Analysis, LinePart

# PowerShell also takes typographic quotes for quotes.
_QUOTED = r"""'(?:[^'\u2018-\u201e]|'')*+'|"[^"$`\u2018-\u201e]*+\""""
_NAME = r"[A-Za-z_.][A-Za-z0-9_.:/\\-]*+"
_BARE = r"(?:[\w.:/\\=*?+~%^!\[\]-][\w.:/\\=*?+~%^!\[\]@#-]*+|@[\w-]++/[\w.@/^~-]++)"
_DISCARDING = r"2>&1|[12*]?>[ \t]*+\$null"
_ARGUMENT = rf"{_DISCARDING}|(?:--[A-Za-z][\w-]*+=)?(?:{_QUOTED})|(?!--%){_BARE}"
_COMMAND = rf"(?:{_NAME}|&[ \t]*+(?:{_NAME}|{_QUOTED}))(?:[ \t]++(?:{_ARGUMENT}))*+"
_PLAIN = re.compile(rf"[ \t\r\n]*+({_COMMAND})[ \t]*+(?:;|&&|\|\|?|\r?\n|\Z)[ \t\r\n]*+")
_WORD = re.compile(r"""(?:'[^']*'|"[^"]*"|\S)+""")

#: These begin a statement, run text as a command, or change what a later name means.
_NOT_PLAIN = re.compile(
    r"\.|begin|break|catch|class|clean|configuration|continue|data|define|do|dynamicparam|else|elseif|end|enum|exit"
    r"|filter|finally|for|foreach|from|function|if|inlinescript|parallel|param|process|return|sequence|switch|throw"
    r"|trap|try|until|using|var|while|workflow|powershell|pwsh|cmd|wsl|bash|sh|foreach-object|invoke-(?:expression"
    r"|command|item)|start-(?:process|job)|(?:set|new|import)-(?:alias|module|variable)|sal|nal|ipmo|set|sv|nv"
)
_DRIVE_OF_NAMES = re.compile(r"(?i)\b(?:alias|function|env|variable):")
#: Each command, and its other names. A rule that restricts one restricts them all.
_ALIASES = (
    "Remove-Item rm del erase rd ri rmdir",
    "Move-Item mv move mi",
    "Rename-Item ren rni",
    "Copy-Item cp copy cpi",
    "Get-Content cat type gc",
    "Get-ChildItem ls dir gci",
    "Stop-Process kill spps",
    "Start-Process start saps",
    "Invoke-WebRequest iwr curl wget",
    "Invoke-RestMethod irm",
    "Invoke-Expression iex",
    "Invoke-Command icm",
    "Invoke-Item ii",
    "Start-Job sajb",
)
_SAME_COMMAND = {name.lower(): names for names in map(str.split, _ALIASES) for name in names}
_MOST_GUESSED_WORDS = 8


def analyse_powershell(line: str) -> Analysis:
    commands, position = [], 0
    while found := _PLAIN.match(line, position):
        commands.append(_command(found[1]))
        position = found.end()
    if position == len(line) and all(map(_is_plain, commands)):
        return Analysis(tuple(commands))
    return Analysis((*commands, *_guesses(line)), "$(" in line, "it is more than plain PowerShell commands")


def _is_plain(command: LinePart) -> bool:
    evaluates = any(_NOT_PLAIN.fullmatch(name.lower()) for name in _names_of(command.words[0]))
    return not evaluates and not _DRIVE_OF_NAMES.search(" ".join(command.words))


def _guesses(line: str) -> Iterator[LinePart]:
    """What may be commands, so that a deny rule still refuses them. One can follow `$x =`, `cmd /c` or a quote."""
    for piece in dict.fromkeys(re.split(r"[;|&(){}\r\n]", re.sub(r"`\r?\n", " ", line))):
        if words := re.sub(r"""['"`\u2018-\u201e]""", "", piece).split():
            is_wrapped = not _is_plain(LinePart(piece, tuple(words))) or not re.fullmatch(_NAME, words[0])
            starts = range(min(len(words), _MOST_GUESSED_WORDS) if is_wrapped else 1)
            forms = [form for start in starts for form in _disguises(words[start:])]
            forms += _disguises(piece.partition("=")[2].split() or words) if is_wrapped else ()
            redirects = ">" in re.sub(f"{_QUOTED}|{_DISCARDING}", "", piece)
            yield LinePart(piece.strip(), tuple(words), redirects=redirects, disguises=tuple(dict.fromkeys(forms)))


def _command(text: str) -> LinePart:
    written = _WORD.findall(re.sub(rf"({_QUOTED})|[ \t]+(?:{_DISCARDING})", r"\1", text).removeprefix("&"))
    words = tuple(re.sub(_QUOTED, _unquoted, word) for word in written)
    return LinePart(" ".join(["&"] * text.startswith("&") + written), words, disguises=tuple(_disguises(words)))


def _unquoted(found: re.Match[str]) -> str:
    return found[0][1:-1].replace(found[0][0] * 2, found[0][0])


def _disguises(words: Sequence[str]) -> list[str]:
    return [" ".join((name, *words[1:])) for name in _names_of(words[0])]


def _names_of(written: str) -> list[str]:
    """The names by which a rule may know the command. PowerShell ignores their letter case."""
    program = re.sub(r"(?i)\.(?:exe|com|cmd|bat|ps1)$", "", re.split(r"[/\\]", written)[-1])
    names = [written, program, program.lower(), program.title(), *_SAME_COMMAND.get(program.lower(), ())]
    return list(dict.fromkeys(names))
