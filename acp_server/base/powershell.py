"""The command line that runs a line in PowerShell, with plain output and the exit code of its last command."""

import os
from collections.abc import Mapping

from sandbox.programs import find_program

# Not -EncodedCommand, under which version 5.1 writes errors as CLIXML.
_FLAGS = ("-NoProfile", "-NonInteractive", "-Command")
_BEFORE = "$ProgressPreference = 'SilentlyContinue'; $OutputEncoding = [Text.UTF8Encoding]::new($false)"
# PowerShell's own code is 1 for any failure, and 5.1 takes a program's `2>&1` output for one.
_AFTER = (
    "if (-not $?) { if ($LASTEXITCODE) { exit $LASTEXITCODE }; "
    "exit [int]($Error[0].FullyQualifiedErrorId -notlike 'NativeCommandError*') }"
)


def powershell_argv(line: str, env: Mapping[str, str]) -> list[str]:
    return [_modern(env) or _built_in(env), *_FLAGS, f"{_BEFORE}\n{line}\n\n{_AFTER}"]


def dialect(env: Mapping[str, str]) -> str:
    """Which PowerShell runs a line, in words for the model."""
    return "PowerShell 7" if _modern(env) else "Windows PowerShell 5.1, which has no && or || (use `a; if ($?) { b }`)"


def _modern(env: Mapping[str, str]) -> str | None:
    """A `pwsh.cmd` would not do: cmd ends an argument at its first line."""
    usual = os.path.join(os.environ.get("PROGRAMFILES", ""), "PowerShell", "7", "pwsh.exe")
    return find_program("pwsh.exe", env) or find_program(usual)


def _built_in(env: Mapping[str, str]) -> str:
    usual = os.path.join(os.environ.get("SYSTEMROOT", r"C:\Windows"), r"System32\WindowsPowerShell\v1.0\powershell.exe")
    return find_program("powershell.exe", env) or usual
