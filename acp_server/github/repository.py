"""Which GitHub repository a URL or a checkout names."""

import re
import subprocess
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit

from acp_server.base.errors import ExplainedError
from acp_server.base.values import value_type
from sandbox.programs import require_program

_FULL_NAME = re.compile(r"([\w-]+)/(?!\.+$)([\w.-]+)", re.ASCII)
_REMOTE = re.compile(r"(?:[a-z+]+://)?(?:[^@/]+@)?(?P<host>[^:/]+)(?::\d+/|[:/])/?(?P<path>[^/]+/[^/]+?)(?:\.git)?/?")


class NoRepositoryError(ExplainedError):
    """The checkout names no GitHub repository."""


@value_type
class Repository:
    owner: str
    name: str

    def __str__(self) -> str:
        return f"{self.owner}/{self.name}"

    @property
    def path(self) -> str:
        """Where the REST API keeps it."""
        return f"repos/{self}"


def checkout_root(folder: Path) -> Path:
    """The top of the git checkout that holds the folder, or else the folder."""
    return next((above for above in (folder, *folder.parents) if (above / ".git").exists()), folder)


def find_repository(root: Path, environment: Mapping[str, str]) -> Repository:
    """From GITHUB_REPOSITORY, or else a remote on GitHub, `origin` first. Raises `NoRepositoryError`."""
    if named := environment.get("GITHUB_REPOSITORY", "").strip():
        if match := _FULL_NAME.fullmatch(named):
            return Repository(*match.groups())
        raise NoRepositoryError(f"GITHUB_REPOSITORY is {named!r}; use OWNER/NAME.")
    host = github_host(environment)
    for url in _remote_urls(root):
        if repository := repository_at(url, host):
            return repository
    raise NoRepositoryError(
        f"{root} has no git remote on {host}. Add one, or set GITHUB_REPOSITORY to OWNER/NAME"
        " (and GITHUB_API_URL, for GitHub Enterprise)."
    )


def github_host(environment: Mapping[str, str]) -> str:
    return (urlsplit(environment.get("GITHUB_API_URL", "")).hostname or "github.com").removeprefix("api.")


def repository_at(url: str, host: str) -> Repository | None:
    remote = _REMOTE.fullmatch(url)
    if not remote or remote["host"].lower() not in (host, f"www.{host}", f"ssh.{host}"):
        return None
    match = _FULL_NAME.fullmatch(remote["path"])
    return Repository(*match.groups()) if match else None


def _remote_urls(root: Path) -> list[str]:
    try:
        argv = [require_program("git"), "remote", "-v"]
        listed = subprocess.run(argv, cwd=root, capture_output=True, check=False).stdout
    except OSError:
        return []
    remotes = [line.split() for line in listed.decode(errors="replace").splitlines()]
    return [words[1] for words in sorted(remotes, key=lambda words: words[0] != "origin") if len(words) > 1]
