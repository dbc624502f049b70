"""One folder's settings, variables and trust, kept up to date."""

import dataclasses
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from acp_server.config import held
from acp_server.config.files import ConfigError
from acp_server.config.following import PathFollower
from acp_server.config.loading import Loader, Snapshot
from acp_server.config.paths import MCP_FILE
from acp_server.config.settings import Settings
from acp_server.config.trust import Trust, policy_files, remember


class Configuration:
    """A folder's live settings.

    Making one reads a few small files, and never raises for what is in them: see `problems` and `broken`.
    """

    def __init__(
        self,
        root: Path,
        *,
        flags: Mapping[str, object] | None = None,
        skip_trust: bool = False,
        project: Path | None = None,
    ) -> None:
        """`flags` are values by dotted key, such as `model.name`.

        The `project` is `root`, unless that is an editor's worktree of it. Trust, approvals and the files of
        configuration are the project's: a worktree lacks those that were never committed.
        """
        self.root, self.project = root, project or root
        self.env: Mapping[str, str] = _LiveEnvironment(lambda: self.snapshot.variables)
        #: For the project's own programs, which load its `.env` when they mean to: its tests may well not.
        self.command_env: Mapping[str, str] = _LiveEnvironment(lambda: self.snapshot.command_variables)
        self.users_env: Mapping[str, str] = _LiveEnvironment(lambda: self.snapshot.users_own.variables)  # no project's
        self._loader = Loader(root, flags or {}, skip_trust, self.project)
        self._callbacks: list[Callable[[], None]] = []
        self._follower = PathFollower()
        self._follower.add(self._loader.paths, self.reload)  # first, so that other watches see fresh settings
        self.snapshot: Snapshot = self._loader.load()

    @property
    def settings(self) -> Settings:
        return self.snapshot.settings

    @property
    def trusted(self) -> bool:
        return self.snapshot.trust.trusted

    @property
    def project_policies_trusted(self) -> bool:
        """Whether the project's policies count: the folder is trusted, and any change accepted."""
        return self.trusted and not self.snapshot.trust.policies_changed

    @property
    def broken(self) -> Sequence[str]:
        """A message for each settings file whose restrictions may be missing. They are among `problems` too."""
        return self.snapshot.broken

    @property
    def problems(self) -> Sequence[str]:
        return self.snapshot.problems

    def on_change(self, callback: Callable[[], None]) -> None:
        """Call back, on the event loop, after settings, variables, trust or extensions have changed."""
        self._callbacks.append(callback)

    def watch(self, paths: Iterable[Path] | Callable[[], Iterable[Path]], callback: Callable[[], None]) -> None:
        """Call back, on the event loop, when one of these files or anything in these folders changes.

        They need not exist. Give a function if the paths depend on settings.
        """
        if callable(paths):
            self._follower.add(paths, callback)
        else:
            fixed = list(paths)
            self._follower.add(lambda: fixed, callback)

    def refresh(self) -> None:
        """Catch up now. Costs a stat for each watched path if nothing has changed."""
        self._follower.check()

    async def follow(self) -> None:
        """Refresh whenever a watched path changes, until cancelled."""
        await self._follower.run()

    def project_policy_files(self) -> list[Path]:
        """What `project_policies_trusted` covers: `.gemini/policies`, and those that the project's settings name."""
        return policy_files(self._loader.policy_places)

    def project_hook_scripts(self) -> list[Path]:
        """The project's files that its hooks run. They are accepted along with those hooks."""
        return list(filter(os.path.isfile, self._loader.hook_scripts))

    def sources(self) -> list[Path]:
        """The files and folders that configure the session. They need not exist."""
        return self._loader.sources()

    def release(self, changes: Sequence[held.Change]) -> None:
        """Let what a command changed take effect, with no second question about it. Raises `ConfigError`."""
        was_accepted = self.project_policies_trusted and not self.snapshot.trust.fixed
        try:
            held.release(changes)
        except OSError as error:
            raise ConfigError(f"Your answer could not be stored: {error}.") from error
        self.refresh()
        if was_accepted:
            self.accept_policies(self.snapshot.trust.policies)
        file = self.snapshot.mcp_file
        if file and self.trusted and any(change.path == file.path for change in changes):
            self.accept_servers(file.digest)

    def decide_trust(self, trusted: bool, *, lasting: bool, policies: str | None = None) -> None:
        """Take the user's answer on trust.

        `policies` is the digest of those that the user was shown. If storing fails, the session keeps the answer.
        """
        self._loader.answer = Trust(trusted, "your answer in this conversation", accepted_policies=policies)
        try:
            if lasting:
                remember({self.project: trusted}, {} if policies is None else {self.project: policies})
                self._loader.answer = None
        finally:
            self.reload()
            # An answer that was stored is of no use while Gemini CLI's list is unreadable.
            if not self.snapshot.trust.source:
                self.decide_trust(trusted, lasting=False, policies=policies)

    def accept_policies(self, digest: str) -> None:
        for_session = self._loader.answer is not None
        self._loader.answer = dataclasses.replace(self.snapshot.trust, accepted_policies=digest)
        try:
            if not for_session:
                remember({}, {self.project: digest})
                self._loader.answer = None
        finally:
            self.reload()

    def accept_servers(self, digest: str) -> None:
        """Take a yes to the `.mcp.json` that the user was shown. It lasts as long as the folder's trust."""
        self._loader.accepted_servers = digest
        try:
            if self._loader.answer is None:
                remember({}, {self.project / MCP_FILE: digest})
        finally:
            self.reload()

    def reload(self) -> None:
        before, self.snapshot = self.snapshot, self._loader.load()
        if self.snapshot != before:
            self.announce()

    def announce(self) -> None:
        """Run the `on_change` callbacks, as is also done when the extensions change."""
        for callback in self._callbacks:
            callback()


class _LiveEnvironment(Mapping[str, str]):
    """The process's variables, over those of the `.env` files."""

    def __init__(self, variables: Callable[[], Mapping[str, str]]) -> None:
        self._variables = variables

    def __getitem__(self, name: str) -> str:
        return os.environ[name] if name in os.environ else self._variables()[name]

    def __iter__(self) -> Iterator[str]:
        return iter({**self._variables(), **os.environ})

    def __len__(self) -> int:
        return len(os.environ.keys() | self._variables().keys())
