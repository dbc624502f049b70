"""`--worktree`: a checkout of the agent's own, where Gemini CLI would put it. One that was used is never removed."""

import os
import re
import secrets
import subprocess
from collections.abc import Sequence
from pathlib import Path

import anyio

from acp_server.base.values import value_type
from acp_server.config.git_config import own_powers
from acp_server.config.paths import WORKTREES
from acp_server.headless.failures import InputError
from sandbox.programs import find_program

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")
_OF_ANOTHER_CHECKOUT = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")  # set inside a git hook
_NO_PROGRAMS = ("-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=false")


@value_type
class Worktree:
    path: Path
    is_new: bool
    hook_failed: bool = False  # the repository's post-checkout, which may have been meant to set it up

    @property
    def branch(self) -> str:
        return f"worktree-{self.path.name}"

    @property
    def caveat(self) -> str:
        return " Git's post-checkout hook failed there." if self.hook_failed else ""


def made_up_name() -> str:
    return secrets.token_hex(4)


async def enter_worktree(folder: Path, name: str) -> tuple[Path, str]:
    """For a command line: the path of a worktree of the main checkout, and a sentence that says where it is."""
    repository, name = Repository(folder), _checked(name or made_up_name())
    worktree = await repository.worktree((await repository.checkouts())[0], name)
    if not worktree.is_new:
        return worktree.path, f"Working in the existing worktree {worktree.path}."
    where = f"{worktree.path}, on the branch {worktree.branch}"
    return worktree.path, f"Working in the new worktree {where}. `git worktree remove` deletes it.{worktree.caveat}"


class Repository:
    """The repository that holds a folder. Every method raises `InputError`."""

    def __init__(self, folder: Path, *, may_run_its_programs: bool = True) -> None:
        self._folder, self._may_run_its_programs = folder, may_run_its_programs

    async def checkouts(self) -> Sequence[Path]:
        """The main one first."""
        listed = (await self._git("worktree", "list", "--porcelain")).splitlines()
        return [Path(line.removeprefix("worktree ")) for line in listed if line.startswith("worktree ")]

    async def subfolder(self) -> str:
        """The way from the top of the checkout to the folder."""
        return (await self._git("rev-parse", "--show-prefix")).rstrip("\n")

    async def worktree(self, home: Path, name: str) -> Worktree:
        """The one of that name below `home`, made if need be."""
        path = home / WORKTREES / _checked(name)
        is_known = await self._is_checkout(path)
        if is_known and path.is_dir():
            return Worktree(path, is_new=False)
        if os.path.lexists(path):
            raise InputError(f"{path} exists, and is not a worktree. Choose another name.")
        await self._refuse_untrusted_programs()
        if is_known:  # deleted behind git's back
            await self._git("worktree", "remove", "--", str(path))
        worktree = Worktree(path, is_new=True)
        if await self._git("branch", "--list", worktree.branch):  # it outlived its worktree, and holds that work
            words = ["--", str(path), worktree.branch]
        else:
            words = ["-b", worktree.branch, "--", str(path), "HEAD"]  # or with no commit, a new git makes an empty one
        try:
            await self._git("worktree", "add", *words)
        except InputError:
            if not await self._is_checkout(path):  # git takes it away after any other failure
                raise
            worktree = Worktree(path, is_new=True, hook_failed=True)
        _hide_from_git(path.parent)
        return worktree

    async def _is_checkout(self, path: Path) -> bool:
        return path.resolve() in (each.resolve() for each in await self.checkouts())

    async def remove_if_untouched(self, worktree: Worktree) -> None:
        """Only if it holds no change, no file of its own, even an ignored one, and no commit of its own."""
        inside = ("-C", str(worktree.path))
        if await self._git(*inside, "status", "--porcelain", "--ignored", "--untracked-files=normal"):
            return
        if not await self._git(
            *inside, "rev-list", "-1", "HEAD", "--not", f"--exclude={worktree.branch}", "--branches"
        ):
            await self._git("worktree", "remove", "--", str(worktree.path))
            await self._git("branch", "--delete", worktree.branch)

    async def _refuse_untrusted_programs(self) -> None:
        if self._may_run_its_programs:
            return
        if powers := own_powers(await self._git("config", "--list", "--show-scope", "-z")):
            raise InputError(
                f"No worktree was made: the repository's {powers[0]} can run a program, and the folder is not trusted. "
                "Start the agent there once without -w, and trust it."
            )

    async def _git(self, *words: str) -> str:
        env = {name: value for name, value in os.environ.items() if name not in _OF_ANOTHER_CHECKOUT}
        if (git := find_program("git")) is None:
            raise InputError("--worktree needs git, which is not installed.")
        line = [git, *(() if self._may_run_its_programs else _NO_PROGRAMS), *words]
        try:
            done = await anyio.run_process(line, cwd=self._folder, env=env, stdin=subprocess.DEVNULL, check=False)
        except OSError as error:
            raise InputError(f"--worktree needs git, which could not be run: {error.strerror}.") from error
        if done.returncode:
            cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2].removeprefix("fatal: ").rstrip(".")
            raise InputError(f"git made no worktree: {cause}. -w needs a repository with a commit, and an unused name.")
        return os.fsdecode(done.stdout)


def _checked(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise InputError(
            f"{name[:100]!r} cannot name a worktree. Use up to 100 letters, digits, dots, - and _, "
            "and give the prompt with -p."
        )
    return name


def _hide_from_git(folder: Path) -> None:
    """Or `git add .` in the user's checkout would stage each worktree as a submodule."""
    if not os.path.lexists(ignore_file := folder / ".gitignore"):
        ignore_file.write_text("*\n", encoding="utf-8")
