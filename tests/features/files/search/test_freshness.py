"""Globs answer from listings that are kept, and must still say what a walk of the disk would say now."""

import contextlib
import os
import random
import shutil
import sys
import threading
import time
from pathlib import Path

import pytest

from acp_server.workspace.ignoring import IgnoreOptions, Ignores
from acp_server.workspace.search.files import find_files
from acp_server.workspace.search.globs import Globs
from acp_server.workspace.search.listings import Listings
from acp_server.workspace.search.scope import SearchScope
from acp_server.workspace.search.sieve import Sieve
from acp_server.workspace.search.walking import saved_files
from acp_server.workspace.workspace import Workspace

NAMES = ["a", "b", "a.py", "B.PY", "a-b", "c.log", "node_modules"]
RULES = ["a", "b/", "/a", "*.log", "!a", "!b/", "!*.py", "a/b", "!a/b/", "!a/a.py", "**/b/*.py", "*"]
RULE_FILES = [".gitignore", ".gitignore", ".git/info/exclude", ".geminiignore"]
GLOBS = ["**", "**", "**/*.py", "a/**", "*/*", "**/b/*", "{a,b}/**/[aB].*", "A/b/a*"]


def fresh_walk(scope):
    paths = [Path(folder, name) for folder, _, names in os.walk(scope.folder) for name in names]
    return scope.select(path.relative_to(scope.folder).as_posix() for path in paths if not path.is_symlink())


def scope_of(root, folder, glob, options=None, drafted=None):
    ignores = Ignores(root, folder, options or IgnoreOptions(), drafted=drafted)
    return SearchScope(folder, ignores, Globs(folder, [glob]), Globs(folder, []))


def change(rng, root):
    """One thing that a user or a program might do. Some cannot be done, and fail halfway."""
    folders = sorted(Path(folder) for folder, _, _ in os.walk(root) if ".git" not in Path(folder).parts)
    folder, other = rng.choice(folders), rng.choice(folders) / rng.choice(NAMES)
    path, before = folder / rng.choice(NAMES), folder.stat()
    with contextlib.suppress(OSError):
        match rng.choice(["file", "file", "folder", "folder", "delete", "move", "link", "rules", "rules", "no rules"]):
            case "file":
                path.open("x").close()
            case "folder":
                path.mkdir()
                (path / rng.choice(NAMES)).touch()
            case "delete":
                shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
            case "move":
                path.rename(other)
            case "link":
                path.symlink_to(other)
            case "rules":  # written in place, which leaves the folder's times alone
                file = rng.choice([root, folder, *sorted(p.parent for p in root.rglob(".gitignore"))])
                file /= rng.choice(RULE_FILES)
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text("\n".join(rng.sample(RULES[:-1] if rng.random() < 0.9 else RULES, 2)))
            case "no rules":
                (folder / rng.choice(RULE_FILES)).unlink()
        if rng.random() < 0.5:  # as tar and rsync do
            os.utime(folder, ns=(before.st_atime_ns, before.st_mtime_ns))


def let_the_clock_move_on():
    """A folder that has only just changed is always listed again, which would leave nothing to go stale."""
    time.sleep(0.06)


@pytest.mark.parametrize(("projects", "rounds"), [(5, 2), pytest.param(30, 12, marks=pytest.mark.slow)])
def test_after_any_changes_a_walk_of_kept_listings_is_a_fresh_walk(tmp_path, projects, rounds):
    rng, listings, found = random.Random(projects), Listings(), 0
    roots = [tmp_path / str(number) for number in range(projects)]

    def compare(root):
        folder, glob, options, drafted = root, "**", IgnoreOptions(), None
        if rng.random() < 0.3:
            folder, glob = root / rng.choice(["", "a", "b"]), rng.choice(GLOBS)
            options = IgnoreOptions(git_ignore=rng.random() < 0.8, gemini_ignore=rng.random() < 0.8)
            drafted = {(root / rng.choice(NAMES) / ".gitignore").as_posix(): rng.choice(RULES)}
        names = list(saved_files(scope_of(root, folder, glob, options, drafted), listings, threading.Event()))
        assert names == fresh_walk(scope_of(root, folder, glob, options, drafted))
        return len(names)

    for root in roots:
        (root / "a/b/a").mkdir(parents=True)
        for _ in range(20):
            change(rng, root)
    for _ in range(rounds):
        let_the_clock_move_on()
        for root in roots:
            compare(root)
            for _ in range(3):
                change(rng, root)
                found += compare(root)
    assert found > projects * rounds


async def test_an_ignore_file_changed_in_place_hides_and_shows_folders_far_below(tmp_path):
    (tmp_path / "src/deep/gen").mkdir(parents=True)
    (tmp_path / "src/deep/gen/a.py").touch()
    workspace = Workspace(tmp_path, None)

    for file in (".gitignore", "src/.gitignore", ".geminiignore"):
        for rule, names in (("gen", []), ("neg", ["src/deep/gen/a.py"])):
            (tmp_path / file).write_text(rule)
            assert await find_files(workspace, tmp_path, ["**/*.py"]) == names, file


@pytest.mark.skipif(sys.platform == "win32", reason="every folder is listed again there")
def test_only_a_folder_that_has_changed_is_listed_again(tmp_path):
    folder, listings = f"{tmp_path}/", Listings()
    let_the_clock_move_on()
    before, first = tmp_path.stat(), listings.lister()(folder)
    assert listings.lister()(folder) is first

    (tmp_path / "new").touch()
    os.utime(tmp_path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert listings.lister()(folder).files == "new"


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_file_system_that_is_not_known_to_keep_change_times_is_always_listed():
    listings = Listings()
    listings.lister()("/proc/sys/")
    let_the_clock_move_on()

    assert listings.lister()("/proc/sys/") is not listings.lister()("/proc/sys/")


def test_a_tree_too_big_to_keep_is_still_found_whole(tmp_path):
    for number in range(20):
        (tmp_path / str(number)).mkdir()
        (tmp_path / str(number) / "a").touch()
    listings = Listings(max_bytes=3_000)

    for _ in range(2):
        assert len(list(saved_files(scope_of(tmp_path, tmp_path, "**"), listings, threading.Event()))) == 20
        assert 0 < listings.kept_bytes <= 3_000


async def test_a_limit_ends_the_walk(tmp_path):
    for number in range(10, 40):
        (tmp_path / str(number)).mkdir()
        (tmp_path / str(number) / "a").touch()
    workspace = Workspace(tmp_path, None)

    assert await find_files(workspace, tmp_path, ["**"], limit=2) == ["10/a", "11/a"]
    early = workspace.listings.kept_bytes
    await find_files(workspace, tmp_path, ["**"])
    assert early < workspace.listings.kept_bytes / 5


def test_the_sieve_lets_every_match_through():
    rng, matches = random.Random(1), 0
    parts = ["**", "**", "*", "a", "S*", "*i*", "?", "[as]", "@(a|k)", "!(a)", "k", "É", "{a,i}*", "*.py", "a|k", "[a]"]
    names = ["a", "A.py", "s", "\u017f", "\u0130", "\u0131", "\u212a", "é", "a|k", "[a]"]
    paths = ["/".join(rng.choices(names, k=rng.randint(1, 3))) for _ in range(150)]
    for _ in range(50):
        globs = Globs(Path.cwd(), ["/".join(rng.choices(parts, k=rng.randint(1, 3)))])
        sieve = Sieve(globs.patterns)
        for path in filter(globs.match, paths):
            *folders, name = path.split("/")
            way = ["".join(f"{part}/" for part in folders[:depth]) for depth in range(len(folders) + 1)]
            assert all(map(sieve.leads_to_a_match, way)), (globs.patterns, path)
            assert name in sieve.candidates(way[-1], f"other/{name}"), (globs.patterns, path)
            matches += 1
    assert matches > 200
