"""A snapshot that follows events is the same as a look at everything."""

import contextlib
import os
import random
import shutil
import threading
from pathlib import Path

import pytest

from acp_server.features.rewind.tree import Folder, Tree

QUEUE_LENGTH = Path("/proc/sys/fs/inotify/max_queued_events")


@pytest.fixture
def tree(tmp_path):
    (tmp_path / "project").mkdir()
    tree = Tree(str(tmp_path.resolve() / "project"), tmp_path / "state" / "checkpoints", threading.Event())
    yield tree
    tree.close()


def held(tree, node):
    if isinstance(node, Folder):
        return {name: held(tree, entry) for name, entry in node.entries.items()}
    return node.stamp.mode, tree.pack.read(node.content)


def on_disk(path):
    return (
        {entry.name: on_disk(entry) for entry in path.iterdir()}
        if path.is_dir()
        else (path.stat().st_mode, path.read_bytes())
    )


def test_after_any_run_of_changes(tree, tmp_path):
    root, chance = Path(tree.root), random.Random(1)

    def somewhere():
        return root.joinpath(*chance.choices("abc", k=chance.randint(1, 3)))

    actions = [
        lambda: somewhere().mkdir(parents=True),
        *[lambda: somewhere().write_text(str(chance.randrange(10)))] * 3,
        lambda: somewhere().rename(somewhere()),
        lambda: somewhere().rename(tmp_path / "away"),
        lambda: (tmp_path / "away").rename(somewhere()),
        lambda: somewhere().chmod(chance.choice([0o700, 0o755])),
        lambda: somewhere().unlink(),
        lambda: shutil.rmtree(somewhere()),
    ]
    for _ in range(600):
        for action in chance.choices(actions, k=chance.randint(1, 12)):
            with contextlib.suppress(OSError):
                action()
        assert held(tree, tree.snapshot()) == on_disk(root)


@pytest.mark.skipif(not QUEUE_LENGTH.exists(), reason="needs inotify")
def test_after_more_events_than_the_system_queues(tree):
    root = Path(tree.root)
    for name in "abc":
        (root / name).write_text("old")
    tree.snapshot()
    for number in range(int(QUEUE_LENGTH.read_text()) + 1):
        os.utime(root / "ab"[number % 2])
    (root / "c").write_text("new")
    assert held(tree, tree.snapshot()) == on_disk(root)
