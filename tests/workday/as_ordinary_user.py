"""Runs pytest as a user who is not root, for a machine that has only root: `python -m` this, then pytest's arguments.

The user exists only in a mount namespace of the run's own, so the machine is left as it is. There, a folder that is
closed to other users, such as /root, holds nothing but the tools that the tests need from it.
"""

import os
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.workday.programs import search_path, tool_folders

USER_ID = 4321  # not nobody's, which is how a user namespace shows root's files
_SSH_DROP_INS = Path("/etc/ssh/ssh_config.d")


def main():
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        scratch.chmod(0o755)
        (home := scratch / "home").mkdir()
        os.chown(home, USER_ID, USER_ID)
        (scratch / "passwd").write_text(
            f"{Path('/etc/passwd').read_text()}user:x:{USER_ID}:{USER_ID}::{home}:/bin/sh\n"
        )
        mounts = ["--dev-bind", "/", "/", "--ro-bind", scratch / "passwd", "/etc/passwd", *_tools_in_closed_folders()]
        if _SSH_DROP_INS.is_dir():  # most desktops have one, and ssh checks that root owns it
            (scratch / "ssh.conf").write_text("ServerAliveInterval 30\n")
            mounts += ["--tmpfs", _SSH_DROP_INS, "--ro-bind", scratch / "ssh.conf", _SSH_DROP_INS / "tests.conf"]
        as_user = ["setpriv", f"--reuid={USER_ID}", f"--regid={USER_ID}", "--clear-groups", "--inh-caps=-all"]
        pytest = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", *sys.argv[1:]]
        env = os.environ | {"HOME": str(home), "USER": "user", "LOGNAME": "user", "PATH": search_path()}
        return subprocess.run(["bwrap", "--die-with-parent", *mounts, *as_user, *pytest], env=env).returncode


def _tools_in_closed_folders():
    needed = {Path.cwd(), Path(sys.base_prefix), *(folder.parent for folder in tool_folders())}
    mounts, emptied = [], set()
    for folder in sorted(needed | {folder.resolve() for folder in needed}):
        above = list(reversed(folder.parents))
        if closed := next((parent for parent in above if not parent.stat().st_mode & stat.S_IXOTH), None):
            if closed not in emptied:
                emptied.add(closed)
                mounts += ["--tmpfs", closed]
            for parent in above[above.index(closed) + 1 :]:
                mounts += ["--dir", parent]
            mounts += ["--ro-bind", folder, folder]
    return mounts


if __name__ == "__main__":
    sys.exit(main())
