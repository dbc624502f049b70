"""A whole draft as one patch, for a run that has nobody to review it."""

import os

import anyio.to_thread

from acp_server.workspace.draft.patches import git_patch
from acp_server.workspace.workspace import Workspace


async def draft_as_patch(workspace: Workspace) -> str:
    """The patch from the user's present files, or nothing if there is no draft. Raises `FileError`.

    Paths start at the top of the repository, as in `git diff`: in a subfolder, `git apply` would pass over any others.
    """
    files, root = await workspace.draft.files(asks_about_all=True) if workspace.draft else {}, workspace.real_root
    top = next((folder for folder in (root, *root.parents) if os.path.lexists(folder / ".git")), root)

    def patch() -> str:
        remarks, parts = list[str](), list[str]()
        for path, file in sorted(files.items(), key=lambda item: item[1].now is not None):  # deletions make room
            real = root / path.relative_to(workspace.root) if path.is_relative_to(workspace.root) else path
            if real.is_relative_to(top) and ".git" not in real.relative_to(top).parts:
                parts.append(git_patch(real.relative_to(top).as_posix(), file))
            else:
                remarks.append(f"Left out, since git cannot apply it: {str(path)!a}\n")
        return "".join([*remarks, *parts])

    return await anyio.to_thread.run_sync(patch)
