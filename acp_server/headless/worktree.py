"""`--worktree`: a checkout of its own for one run, where Gemini CLI would put it. It is never removed."""

import os
import re
import secrets
import subprocess
from pathlib import Path

import anyio

from acp_server.headless.failures import InputError

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")
_OF_ANOTHER_CHECKOUT = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")  # set inside a git hook


async def enter_worktree(folder: Path, name: str) -> tuple[Path, str]:
    """Its path, and a sentence that says where it is. One of that name is used again; an empty name is made up."""
    name = name or secrets.token_hex(4)
    if not _NAME.fullmatch(name):
        raise InputError(
            f"{name[:100]!r} cannot name a worktree. Use up to 100 letters, digits, dots, - and _, "
            "and give the prompt with -p."
        )
    listed = (await _git(folder, "worktree", "list", "--porcelain")).splitlines()
    known = [Path(line.removeprefix("worktree ")) for line in listed if line.startswith("worktree ")]
    path = known[0] / ".gemini" / "worktrees" / name
    if path.is_dir() and path.resolve() in (each.resolve() for each in known):
        return path, f"Working in the existing worktree {path}."
    if os.path.lexists(path):
        raise InputError(f"{path} exists, and is not a worktree. Choose another name.")
    branch = f"worktree-{name}"
    await _git(folder, "worktree", "add", "-b", branch, "--", str(path))
    return path, f"Working in the new worktree {path}, on the branch {branch}. `git worktree remove` deletes it."


async def _git(folder: Path, *words: str) -> str:
    env = {name: value for name, value in os.environ.items() if name not in _OF_ANOTHER_CHECKOUT}
    try:
        done = await anyio.run_process(["git", *words], cwd=folder, env=env, stdin=subprocess.DEVNULL, check=False)
    except OSError as error:
        raise InputError(f"--worktree needs git, which could not be run: {error.strerror}.") from error
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2].removeprefix("fatal: ").rstrip(".")
        raise InputError(f"git made no worktree: {cause}. It needs a repository with a commit, and an unused name.")
    return os.fsdecode(done.stdout)
