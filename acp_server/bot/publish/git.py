"""A throwaway git repository that heeds no hook, filter or setting of the machine's or the project's."""

import base64
import contextlib
import os
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import field
from pathlib import Path

from acp_server.base.errors import ExplainedError
from acp_server.base.values import value_type
from sandbox.programs import require_program

TIMEOUT_SECONDS = 600
_SETTINGS = {
    "core.hooksPath": os.devnull,
    "core.quotePath": "false",
    "maintenance.auto": "false",
    "user.name": "acp-bot",
    "user.email": "acp-bot@invalid",
}


class GitError(ExplainedError):
    pass


@value_type
class Remote:
    url: str
    token: str | None = field(default=None, repr=False)

    def settings(self) -> dict[str, str]:
        """The token is for this address alone."""
        if not self.token or not self.url.startswith(("https://", "http://")):
            return {}
        credentials = base64.b64encode(f"x-access-token:{self.token}".encode()).decode()
        return {f"http.{self.url}.extraHeader": f"Authorization: Basic {credentials}", "http.followRedirects": "false"}


@value_type
class Git:
    folder: Path

    def run(self, *words: str, stdin: bytes = b"", remote: Remote | None = None) -> bytes:
        environment = _environment(_SETTINGS | (remote.settings() if remote else {}))
        try:
            done = subprocess.run(
                [require_program("git", environment), *words],
                cwd=self.folder,
                env=environment,
                input=stdin,
                capture_output=True,
                timeout=TIMEOUT_SECONDS,
                check=False,
            )
        except (OSError, ValueError, subprocess.TimeoutExpired) as error:
            raise GitError(f"git {words[0]} could not be run: {error}.") from error
        if done.returncode:
            raise GitError(f"git {words[0]} failed: {' '.join(done.stderr.decode(errors='replace').split())}")
        return done.stdout

    def text(self, *words: str, stdin: bytes = b"", remote: Remote | None = None) -> str:
        return self.run(*words, stdin=stdin, remote=remote).decode(errors="replace").strip()

    def fetch(self, remote: Remote, ref: str, depth: int = 1) -> str:
        """The commit that `ref` names there."""
        self.run("fetch", "--quiet", "--no-tags", f"--depth={depth}", "--", remote.url, ref, remote=remote)
        return self.text("rev-parse", "FETCH_HEAD")


@contextlib.contextmanager
def scratch_repository() -> Iterator[Git]:
    with tempfile.TemporaryDirectory(prefix="acp-bot-", ignore_cleanup_errors=True) as folder:
        git = Git(Path(folder).resolve())
        git.run("init", "--quiet", "--template=")
        yield git


def _environment(settings: Mapping[str, str]) -> dict[str, str]:
    """Settings go here and not on the command line, which any process can read."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("GIT_") or "_SSL_" in name}
    for number, (key, value) in enumerate(settings.items()):
        kept |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return kept | {
        "GIT_CONFIG_COUNT": str(len(settings)),
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_LITERAL_PATHSPECS": "1",
        "GIT_TERMINAL_PROMPT": "0",
    }
