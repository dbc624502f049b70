"""The entries of a git configuration file that make git run a program, or read more configuration."""

import os
import re
import subprocess
from pathlib import Path

from acp_server.config.files import ConfigError
from sandbox.programs import find_program

GIT_SECONDS = 20

# By the last word, since tools that extend git name their keys as git does: lfs.customtransfer.NAME.path.
_NAMES_A_PROGRAM = re.compile(
    r".*\.(\w*(cmd|command|program|helper|editor|pager|hook|tool|browser|viewer)|driver|textconv|external|askpass"
    r"|clean|smudge|process|path|uploadpack|receivepack|vcs|tunnel|httpd|difffilter|smtpserver)"
    r"|core\.(hookspath|fsmonitor|gitproxy|worktree)|init\.templatedir|pager\..*|protocol\.(ext\.)?allow",
    re.DOTALL,
)
#: No look uses these, or else their effect is checked by itself.
_IDLE_KEYS = re.compile(
    r"(alias|credential|merge|mergetool|difftool|sendemail)\..*|core\.(hookspath|worktree|editor|sshcommand)", re.DOTALL
)
_FETCHING_KEYS = re.compile(r"remote\..*\.promisor|extensions\.partialclone", re.DOTALL)  # of a partial clone
_SWITCHED_OFF = ("", "false", "no", "off", "0")


def runs_code(key: str, value: str) -> bool:
    key, value = key.lower(), value.strip()
    if value.startswith(("!", "ext::")) or key.startswith("url.ext::"):
        return True
    if key.startswith("alias."):  # with options it can be `rebase --exec`, or `-c core.pager=…`
        return not re.fullmatch(r"[\w-]+", value)
    if key == "core.hookspath":  # any value turns the user's own hooks off
        return True
    if key.startswith(("color.pager", "pager.")) and value.lower() == "true":  # a switch, and no program's name
        return False
    return bool(_NAMES_A_PROGRAM.fullmatch(key)) and value.lower() not in _SWITCHED_OFF


def own_powers(listing: str) -> list[str]:
    """The repository's own keys by which a look could run a program, from `git config --list --show-scope -z`."""
    fields = listing.split("\0")
    own = (entry for origin, entry in zip(fields[::2], fields[1::2], strict=False) if origin in ("local", "worktree"))
    return [key for key, _, value in (entry.partition("\n") for entry in own) if _is_power(key, value)]


def _is_power(key: str, value: str) -> bool:
    if _IDLE_KEYS.fullmatch(key) or (key, value) == ("core.fsmonitor", "true"):  # git's own monitor
        return False
    return runs_code(key, value) or bool(_FETCHING_KEYS.fullmatch(key))


def entries(file: Path) -> list[tuple[str, str]]:
    """A file's keys and values, without following includes. Blocks, and raises `ConfigError` if git refuses it."""
    if not os.path.isfile(file):
        return []
    listed = os.fsdecode(plain_git("config", "--file", str(file), "--no-includes", "--list", "-z"))
    return [(key, value) for key, _, value in (entry.partition("\n") for entry in listed.split("\0")[:-1])]


def plain_git(*arguments: str, cwd: Path | None = None, seconds: float = GIT_SECONDS) -> bytes:
    """The output of a git command that runs none of a repository's programs. Blocks, and raises `ConfigError`."""
    program = find_program("git")
    if program is None:
        raise ConfigError("git is not installed.")
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    line = [program, "-c", "core.fsmonitor=false", "--literal-pathspecs", *arguments]
    try:
        done = subprocess.run(
            line, cwd=cwd or os.sep, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=seconds
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise ConfigError(f"git could not be run: {error}.") from error
    if done.returncode:
        raise ConfigError(f"git failed: {done.stderr.decode(errors='replace').strip()[:500]}")
    return done.stdout
