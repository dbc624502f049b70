"""Where the model works: a copy of one commit, with none of the checkout's credentials or untracked files."""

from collections.abc import Collection, Sequence

from acp_server.base.values import value_type
from acp_server.bot.publish.git import Git, Remote
from acp_server.bot.publish.inspection import checked_patch, refuse_secrets


@value_type
class Staged:
    title: str
    description: str
    patch: bytes


class Workbench:
    """Each method blocks."""

    def __init__(self, git: Git, source: Remote, ref: str, secrets: Collection[str]) -> None:
        self._git, self._secrets = git, secrets
        self._base = git.fetch(source, ref)
        self.folder = git.folder
        self.staged: Staged | None = None
        self.restore()

    def stage(
        self, title: str, description: str, files: Sequence[str], delete: Sequence[str], executable: Sequence[str]
    ) -> None:
        """In place of what was staged before, so there is never more than one change. Raises `ExplainedError`."""
        self.staged = None
        self._git.run("read-tree", self._base)
        for command, paths in (
            (["add"], files),
            (["add", "--chmod=+x"], executable),
            (["rm", "--cached", "--force", "--quiet"], delete),
        ):
            if paths:
                self._git.run(*command, "--", *paths)
        if files or delete or executable:
            refuse_secrets([title, description], self._secrets, "The description")
            self.staged = Staged(title, description, checked_patch(self._git, self._base, self._secrets))

    def restore(self) -> None:
        """Put the files back as they are in the commit."""
        self._git.run("reset", "--quiet", "--hard", self._base)
        self._git.run("clean", "--quiet", "-ffdx")
