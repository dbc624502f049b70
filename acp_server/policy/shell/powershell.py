"""PowerShell is not parsed: a line is one plain command, or it is in doubt."""

import re

from acp_server.policy.shell.analysis import Analysis, LinePart

# PowerShell also takes typographic quotes for quotes.
_QUOTED = r"""'[^'\u2018-\u201e\r\n]*+'|"[^"$`\u2018-\u201e\r\n]*+\""""
_PLAIN = re.compile(rf"[A-Za-z_.][\w.:/\\-]*+(?:[ \t]++(?:[\w.:/\\=*?+~-]++|{_QUOTED}))*+")
_WORD = re.compile(r"""'([^']*)'|"([^"]*)"|(\S+)""")
_EVALUATING = {".", "iex", "invoke-expression", "icm", "invoke-command", "powershell", "pwsh", "cmd"}


def analyse_powershell(line: str) -> Analysis:
    if _PLAIN.fullmatch(line.strip(" \t\r\n")):
        command = _command(line)
        if _program(command.words[0]).lower() not in _EVALUATING:
            return Analysis((command,))
    commands = tuple(_command(piece) for piece in re.split(r"[;|&(){}\r\n]", line) if piece.strip())
    return Analysis(commands, "$(" in line, "it is PowerShell, and not one plain command")


def _command(text: str) -> LinePart:
    words = tuple("".join(match) for match in _WORD.findall(text))
    names = (words[0], _program(words[0]), _program(words[0]).lower())
    disguises = dict.fromkeys(" ".join((name, *words[1:])) for name in names)
    return LinePart(text.strip(), words, redirects=">" in re.sub(_QUOTED, "", text), disguises=tuple(disguises))


def _program(name: str) -> str:
    return re.sub(r"(?i)\.(?:exe|cmd|bat)$", "", re.split(r"[/\\]", name)[-1])
