"""What a command left behind, in a form that can be compared: files, their modes, and all of git's state."""

import difflib
import hashlib
import os
import stat
import subprocess
from fnmatch import fnmatchcase

THERE = "(there)"
_SHOWN_BYTES = 2000
_OURS = "~/*/acp-server"


def state_of(folders, varies):
    """`folders` maps a label to a path. What matches a pattern in `varies` is only noted to hold something."""
    state = {}
    for label, folder in folders.items():
        state |= _entries(label, folder, varies)
    return state


def differences(expected, found):
    return [
        f"{name}: {_difference(expected.get(name), found.get(name))}"
        for name in sorted(expected.keys() | found.keys())
        if expected.get(name) != found.get(name)
    ]


def _difference(expected, found):
    if expected is None or found is None:
        return "should not be there" if expected is None else "is missing"
    lines = difflib.ndiff(expected.split("\n"), found.split("\n"))
    return repr([line for line in lines if line[0] in "+-"][:6])


def _entries(name, path, varies):
    mode = path.lstat().st_mode
    if fnmatchcase(name, _OURS):
        return {}
    if any(fnmatchcase(name, pattern) or fnmatchcase(name, f"*/{pattern}") for pattern in varies):
        return {name: THERE} if not stat.S_ISDIR(mode) or any(files for _, _, files in os.walk(path)) else {}
    if stat.S_ISLNK(mode):
        return {name: f"-> {path.readlink()}"}
    if not stat.S_ISDIR(mode):
        return {name: f"{stat.filemode(mode)}\n{_content(path) if stat.S_ISREG(mode) else ''}"}
    children = {child.name: child for child in path.iterdir()}
    # The agent may make a cache folder ahead of a command, so in a home folder only files count.
    state = {} if name.startswith("~") else {name: stat.filemode(mode)}
    # Git's index holds times, and how objects are packed depends on threads, so git is asked what is in them.
    if "HEAD" in children and children.pop("index", None):
        state[f"{name}/index"] = _git(path, "ls-files", "--stage", "-v")
    if "HEAD" in children and children.pop("objects", None):
        state[f"{name}/objects"] = _git(path, "cat-file", "--batch-all-objects", "--batch-check")
    for child in children.values():
        state |= _entries(f"{name}/{child.name}", child, varies)
    return state


def _content(path):
    data = path.read_bytes()
    is_readable = len(data) <= _SHOWN_BYTES and b"\0" not in data
    return data.decode(errors="backslashreplace") if is_readable else hashlib.sha256(data).hexdigest()


def _git(store, *words):
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", "GIT_DIR": str(store), "GIT_WORK_TREE": str(store)}
    env |= {name: os.environ[name] for name in ["SYSTEMROOT"] if name in os.environ}
    return subprocess.check_output(["git", *words], cwd=store, env=env, text=True)
