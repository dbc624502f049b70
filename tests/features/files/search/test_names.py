import os

import pytest

from acp_server.features.files.search import GLOB, LIST_DIRECTORY, MAX_NAMES
from acp_server.workspace.errors import FileError
from acp_server.workspace.ignoring import IgnoreOptions
from acp_server.workspace.search.files import find_files, is_gemini_ignored


async def test_globs_select_files(desk):
    desk.save(dict.fromkeys(["a.py", "B.PY", ".ci/run", "src/c.py", "src/d.ts", "app/[id]/page.tsx"], ""))
    table = {
        "*.py": ["B.PY", "a.py"],
        "**/*.py": ["B.PY", "a.py", "src/c.py"],
        "./src/*.{py,ts}": ["src/c.py", "src/d.ts"],
        "src/": ["src/c.py", "src/d.ts"],
        "*/*.@(ts|js)": ["src/d.ts"],
        "**/run": [".ci/run"],
        "[ab].p?": ["B.PY", "a.py"],
        "app/[id]/*.tsx": ["app/[id]/page.tsx"],
        f"{desk.root}/src/*.ts": ["src/d.ts"],
        "src/../a.py": ["a.py"],
        "--files": [],
    }
    for pattern, names in table.items():
        assert await desk.glob(pattern) == names, pattern
    assert await desk.glob("*.py", case_sensitive=True) == ["a.py"]
    assert await desk.glob("*.py", dir_path="src") == ["src/c.py"]
    kept = await find_files(desk.workspace, desk.root, ["**/*.py", "**/*.ts"], exclude=["src", "b.*"])
    assert kept == ["a.py"]


async def test_a_glob_of_many_stars_is_answered(desk):
    desk.save({"a" * 200: ""})

    assert await desk.glob("*a" * 30 + "*[b]") == []
    with pytest.raises(FileError, match="alternatives"):
        await desk.glob("{1..999999999}")


async def test_nothing_leads_out_of_the_folder_that_the_policy_judged(desk):
    desk.save({"../outside/secret.txt": "x\n", "inside.txt": "x\n"})
    (desk.root / "folder").symlink_to(desk.root.parent / "outside")
    (desk.root / "file.txt").symlink_to(desk.root.parent / "outside/secret.txt")
    desk.type("folder/secret.txt", "x typed\n")

    for pattern in ("../outside/*", "{a,..}/*/*", f"{desk.root.parent}/outside/*", "~/*"):
        with pytest.raises(FileError, match="leads out"):
            await desk.glob(pattern)
    assert await desk.glob("folder/*") == []
    assert await desk.glob("**") == await desk.hits("x") == ["inside.txt"]


async def test_a_file_that_is_only_a_buffer_is_listed_and_is_the_newest(desk):
    desk.save({"old.py": "", "recent.py": "", "Zoo/a": ""})
    os.utime(desk.root / "old.py", (1, 1))
    desk.type("fresh.py", "x\n")
    desk.type("new/deep.txt", "x\n")

    assert await desk.call(GLOB, pattern="*.py") == ["3 files, newest first:", "fresh.py", "recent.py", "old.py"]
    assert await desk.list() == ["new/ (unsaved)", "Zoo/", "fresh.py (unsaved)", "old.py", "recent.py"]
    assert await desk.list(ignore=["*.py", "new/"]) == ["Zoo/"]
    assert await desk.list("new") == ["deep.txt (unsaved)"]
    for name in ("old.py", "fresh.py"):
        with pytest.raises(FileError, match="is a file"):
            await desk.list(name)


async def test_long_lists_say_how_to_get_the_rest(desk):
    desk.save({str(number): "" for number in range(MAX_NAMES + 1)})

    for lines in (await desk.call(GLOB, pattern="*"), await desk.call(LIST_DIRECTORY)):
        assert len(lines) == MAX_NAMES + 2
        assert "for the rest" in lines[-1]


@pytest.mark.parametrize("repository", [{}, {".git/HEAD": "x\n"}], ids=["plain", "repository"])
async def test_every_tool_honours_the_ignore_files(desk, repository):
    names = ["a.py", "a.log", "key.pem", "build/out.py", "node_modules/m.js", "src/keep.log", "src/b.log", "src/gen/c"]
    desk.save(dict.fromkeys(names, "x\n") | repository)
    desk.save({".gitignore": "\ufeff*.log\r\nbuild/\r\nsrc/gen\r\n", "src/.gitignore": "!keep.log\n"})
    desk.save({".geminiignore": "*.pem\n", "../.gitignore": "*\n"})
    desk.type("typed.log", "x\n")
    desk.type("typed.pem", "x\n")

    assert await desk.hits("^x") == await desk.glob("**/[!.]*") == ["a.py", "src/keep.log"]
    assert await desk.hits("^x", dir_path="src") == ["src/keep.log"]
    assert await desk.hits("^x", dir_path="build") == ["build/out.py"]
    assert await desk.hits("^x", no_ignore=True) == sorted({*names, "typed.log"} - {"key.pem"})
    assert await desk.glob("*.pem", respect_gemini_ignore=False) == ["key.pem", "typed.pem"]
    assert await desk.glob("*.log", respect_git_ignore=False) == ["a.log", "typed.log"]
    assert await desk.list("src") == [".gitignore", "keep.log"]
    assert "b.log" in await desk.list("src", file_filtering_options={"respect_git_ignore": False})


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16"])
async def test_geminiignore_holds_however_it_is_saved_and_the_file_is_reached(desk, codec):
    desk.save({".geminiignore": "/private/ \t\r\n# note\r\n *.md\r\n!README.md".encode(codec)})
    desk.save(dict.fromkeys(["private/a", "notes.md", "README.md"], "x\n"))
    (desk.root / "door").symlink_to("private")

    assert await desk.hits("^x") == ["README.md"]
    assert await desk.hits("^x", dir_path="private") == await desk.hits("^x", dir_path="door") == []
    with pytest.raises(FileError, match="geminiignore"):
        await desk.grep("x", dir_path="notes.md")
    for name, ignored in {"private/a": True, "door/a": True, "README.md": False, "../b.md": False, ".": False}.items():
        assert await is_gemini_ignored(desk.workspace, desk.workspace.resolve(name)) == ignored, name


async def test_a_geminiignore_that_cannot_be_read_is_not_taken_for_empty(desk):
    desk.save({".geminiignore": "*.pem\n".encode("utf-16-le")})

    with pytest.raises(FileError, match="save it as UTF-8"):
        await desk.grep("x")


async def test_the_workspace_sets_the_defaults_and_adds_ignore_files(desk):
    desk.save({".gitignore": "a.txt", ".geminiignore": "b.txt", "first": "!b.txt", "second": "b.txt\nc.txt"})
    desk.save(dict.fromkeys(["a.txt", "b.txt", "c.txt"], "z\n"))

    desk.ignoring = IgnoreOptions(git_ignore=False, custom_files=("first", "second"))

    assert await desk.glob("*.txt") == await desk.hits("z") == ["a.txt", "b.txt"]


async def test_a_rule_with_a_folder_brings_files_back_from_any_depth_of_an_ignored_one(desk):
    desk.save({".gitignore": "build", ".geminiignore": "!build/**/*.md"})
    desk.save(dict.fromkeys(["build/a/b/report.md", "build/a/out.js"], "z\n"))

    assert await desk.glob("build/**") == await desk.hits("z") == ["build/a/b/report.md"]
