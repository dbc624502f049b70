"""Whether a command line is a check of the draft, and whether its exit code is that check's. Pure."""

import re

from acp_server.conversations.checkpoints import DraftChecked
from acp_server.policy.shell import LinePart, analyse, command_only_looks

_LINE_SHOWN = 80
_CHECK = r"test|spec\b|check|lint|build|compile|verify|\b(make|tsc|mypy|ruff|pyright|jest|mocha|tox|nox|vet|clippy)\b"
#: These name a test or a linter without running it.
_HANDLES_IT = (
    r"(\S*/)?(cd|cat|chmod|cp|echo|git|ln|mkdir|mv|patch|printf|rm|rmdir|sed|tee|touch)( |$)"
    r"|.* (i|install|uninstall|add|remove)( |$)"
)
_QUOTED = r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\""""
_GOES_ON_ANYWAY = r"\|\||[;\n]|(?<![&>|])&(?![&>])"


def checked(line: str, *, failed: bool) -> DraftChecked:
    shown = " ".join(line.split())
    check = next(filter(_is_check, analyse(line).commands), None)
    passed = None if check and _hides_outcome(line, check) else not failed
    return DraftChecked(shown if len(shown) <= _LINE_SHOWN else f"{shown[:_LINE_SHOWN]}…", passed, bool(check))


def _is_check(command: LinePart) -> bool:
    words = " ".join(command.words)
    return bool(re.search(_CHECK, words)) and not (re.match(_HANDLES_IT, words) or command_only_looks(command))


def _hides_outcome(line: str, check: LinePart) -> bool:
    """As `pytest | tail` does, whose exit code is that of `tail`."""
    found = re.search(r"\s+".join(map(re.escape, check.text.split())), line)
    rest = re.sub(_QUOTED, "", line[found.end() if found else 0 :], flags=re.DOTALL).rstrip("; \n")
    return bool(re.search(_GOES_ON_ANYWAY, rest)) or ("|" in rest and "pipefail" not in line)
