"""Running a line in PowerShell, with plain output and the exit code of its last command, and putting values in one."""

import os
import re
from collections.abc import Mapping

from sandbox.programs import find_program

# Not -EncodedCommand, under which version 5.1 writes errors as CLIXML.
_FLAGS = ("-NoProfile", "-NonInteractive", "-Command")
# Each `try` is for the constrained mode that a company may set, which refuses calls of methods.
_BEFORE = "$ProgressPreference = 'SilentlyContinue'; try { $OutputEncoding = [Text.UTF8Encoding]::new() } catch {}"
# PowerShell's own code is 1 for any failure, and 5.1 takes a program's `2>&1` output for one.
# `exit` would drop a table that is still being laid out.
_AFTER = (
    "if (-not $?) { $code = $LASTEXITCODE; "
    "if (-not $code) { $code = [int]($Error[0].FullyQualifiedErrorId -notlike 'NativeCommandError*') }; "
    "try { $Host.SetShouldExit($code) } catch { exit $code } }"
)
_WORD = re.compile(r"""'[^']*'|"(?:`.|[^"`])*"|(?:\$\{[^}]*\}|[^\s;|&(){}'"])+""", re.S)
_BEFORE_A_COMMAND = re.compile(r"(?:\A|[;|\n]|&&)\s*\Z")


def powershell_argv(line: str, env: Mapping[str, str]) -> list[str]:
    # As the command itself, a line with an open quote or brace would fail without a word.
    script = for_single_quotes(f"{line}\n; {_AFTER}")
    return [_modern(env) or _built_in(env), *_FLAGS, f"{_BEFORE}; Invoke-Expression '{script}'"]


def dialect(env: Mapping[str, str]) -> str:
    """Which PowerShell runs a line, in words for the model."""
    return "PowerShell 7" if _modern(env) else "Windows PowerShell 5.1, which has no && or || (use `a; if ($?) { b }`)"


def with_values(line: str, variable: str, values: Mapping[str, str]) -> str:
    """Each match of `variable` whose group `name` has a value becomes that text, quoted for where it stands."""

    def fill(found: re.Match[str]) -> str:
        word = found[0]
        quoted = for_single_quotes if word.startswith("'") else for_double_quotes
        filled = re.sub(variable, lambda it: quoted(values[it["name"]]) if it["name"] in values else it[0], word)
        if filled == word:
            return word
        # A quoted path is only a string, unless `&` runs it.
        is_a_script = _BEFORE_A_COMMAND.search(line, 0, found.start()) and re.match(rf'"?(?:{variable})[/\\$]', word)
        return ("& " if is_a_script else "") + (filled if word[0] in "'\"" else f'"{filled}"')

    return _WORD.sub(fill, line)


def for_single_quotes(text: str) -> str:
    return re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", text)  # PowerShell also takes typographic quotes for quotes


def for_double_quotes(text: str) -> str:
    return re.sub('[`$"\u201c-\u201e]', r"`\g<0>", text)


def _modern(env: Mapping[str, str]) -> str | None:
    """A `pwsh.cmd` would not do: cmd ends an argument at its first line."""
    usual = os.path.join(os.environ.get("PROGRAMFILES", ""), "PowerShell", "7", "pwsh.exe")
    return find_program("pwsh.exe", env) or find_program(usual)


def _built_in(env: Mapping[str, str]) -> str:
    usual = os.path.join(os.environ.get("SYSTEMROOT", r"C:\Windows"), r"System32\WindowsPowerShell\v1.0\powershell.exe")
    return find_program("powershell.exe", env) or usual
