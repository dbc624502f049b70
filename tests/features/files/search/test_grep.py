import asyncio
import os
import shutil

import pytest

from acp_server.features.files.search import GREP_SEARCH, MAX_RESULT_CHARACTERS
from acp_server.workspace.disk import MAX_TEXT_BYTES
from acp_server.workspace.errors import FileError
from acp_server.workspace.search.content import MAX_HITS_CHECKED
from acp_server.workspace.search.engine import Walk
from acp_server.workspace.search.regex import Regex
from acp_server.workspace.search.ripgrep import Ripgrep
from tests.support.waiting import until


async def test_search_sees_what_the_user_sees(desk):
    desk.save({"added.py": "pass\n", "deleted.py": "needle\n", "kept.py": "needle = 1\n", "moved.py": "needle = 2\n"})
    desk.type("added.py", "pass\nneedle = 3")
    desk.type("deleted.py", "pass\n", mentioned=False)
    desk.type("moved.py", "\n\nneedle = 2\n", mentioned=False)
    desk.type("new/fresh.py", "needle = 4\n")

    assert await desk.grep("needle") == [
        "4 matches in 4 files:",
        *("File: added.py (unsaved)", "L2: needle = 3"),
        *("File: kept.py", "L1: needle = 1"),
        *("File: moved.py (unsaved)", "L3: needle = 2"),
        *("File: new/fresh.py (unsaved)", "L1: needle = 4"),
    ]
    assert await desk.hits("needle", dir_path="new") == ["new/fresh.py"]
    assert await desk.hits("needle", dir_path="new/fresh.py") == ["new/fresh.py"]
    assert await desk.hits("needle", dir_path="deleted.py") == []
    assert await desk.hits("needle", include_pattern="kept.*") == ["kept.py"]


async def test_patterns_mean_the_same_on_disk_and_in_a_buffer(desk):
    lines = ["if (a) {", "src/x", 'say "hi"', "--help", "Éclair", "a[0]", "", "aab", "x && y", "end "]
    desk.save({"saved": "\n".join(lines) + "\n"})
    desk.type("typed", "\n".join(lines) + "\n")
    table = {
        r"if \(a\) {": [1],
        r"src\/x": [2],
        r"\"hi[\"\']": [3],
        "--help": [4],
        "éclair": [5],
        r"^\p{Lu}clair$": [5],
        "[[]0": [6],
        "^$": [7],
        "a{2}b": [8],
        r"\<aab\>": [8],
        "[&&]": [9],
        r"\s$": [10],
        r"x[^\n]*y": [9],
        r"\{\ssrc": [],
        "[[:digit:]]": [6],
    }
    for pattern, numbers in table.items():
        found = [line for line in await desk.grep(pattern) if line.startswith("L")]
        assert found == [f"L{number}: {lines[number - 1]}" for number in numbers] * 2, pattern


async def test_options_choose_the_lines(desk):
    desk.save({"a.py": "one\nHit 1\nthree\nfour\nfive\nhit.2\nseven\n", "web/b.ts": "hit 3\n"})

    async def numbers(pattern="hit", **args):
        lines = await desk.grep(pattern, include_pattern="*.py", **args)
        return " ".join(line.split()[0] for line in lines[2:] if not line.startswith("["))

    assert await numbers() == "L2: L6:"
    assert await numbers(case_sensitive=True) == "L6:"
    assert await numbers("hit.", fixed_strings=True) == "L6:"
    assert await numbers(exclude_pattern="1$") == "L6:"
    assert await numbers(context=1) == "L1- L2: L3- -- L5- L6: L7-"
    assert await numbers(context=1, before=0) == "L2: L3- -- L6: L7-"
    assert await numbers(after=9) == "L2: L3- L4- L5- L6: L7-"
    assert "[1 more in this file.]" in await desk.grep("hit", max_matches_per_file=1)
    assert "raise total_max_matches" in (await desk.grep("hit", total_max_matches=2))[-1]
    assert (await desk.grep("hit", total_max_matches=3))[-1] == "L1: hit 3"
    for include in ("*.{ts,tsx}", "web", "web/", "web/**", "**/*.TS", "!*.py"):
        assert await desk.hits("hit", include_pattern=include) == ["web/b.ts"], include
    assert await desk.hits("hit", path="web", include="*.ts") == ["web/b.ts"]


async def test_files_are_searched_however_they_were_saved(desk):
    text = "café here\nlast\n"
    forms = {
        "bom": text.encode("utf-8-sig"),
        "crlf": text.replace("\n", "\r\n").encode(),
        "latin1": text.encode("latin-1"),
        "plain": text.encode(),
        "utf16": text.replace("\n", "\r\n").encode("utf-16"),
    }
    desk.save(forms | {"binary": b"\0\ncafe here\n"})
    os.mkfifo(desk.root / "pipe")

    assert await desk.hits("^caf. here$") == list(forms)
    assert await desk.hits("^last$") == list(forms)
    assert await desk.hits("^café here$") == ["bom", "crlf", "plain", "utf16"]


async def test_a_huge_file_is_skipped_and_a_slow_search_stops_reading_it(desk):
    desk.save({"huge": "needle\n" * (MAX_TEXT_BYTES // 7 + 1), "small": "needle\n"})

    assert await desk.hits("needle") == ["small"]
    if program := shutil.which("rg"):
        walk = Walk(desk.root, git_ignore=False, in_repository=False, pruning=(), endings=(), depth=None)
        assert await Ripgrep(program, unbounded_seconds=0).files(walk, Regex.parse("needle")) == ["small"]


async def test_a_lone_surrogate_in_a_buffer_breaks_nothing(desk):
    desk.type("a.txt", "\ud83d needle\n")

    assert (await desk.grep("needle"))[-1] == "L1: ? needle"


async def test_a_pattern_that_cannot_be_used_says_why(desk):
    desk.save({"a": "a\n"})
    for pattern, reason in {"f(": "fixed_strings", "a(?=b)": "Look-around", r"a\nb": "span", "\0": "NUL"}.items():
        with pytest.raises(FileError, match=reason):
            await desk.grep(pattern)
    with pytest.raises(FileError, match="no folder nowhere"):
        await desk.grep("a", dir_path="nowhere")


async def test_names_are_never_flags_or_extra_lines(desk):
    desk.save({"--version/-n": "x\n", "two\nlines": "x\n", os.fsdecode(b"caf\xe9"): "x\n"})
    not_utf8 = [r"caf\udce9"] if shutil.which("rg") else []  # rignore cannot name it

    assert await desk.hits("x") == ["--version/-n", *not_utf8, r"two\nlines"]
    assert await desk.hits("x", dir_path="--version", include_pattern="-n") == ["--version/-n"]


async def test_long_results_are_cut_around_what_matters(desk):
    desk.save({"min.js": "é" * 50_000 + "needle" + "x" * 50_000, "wide.txt": ("pin" * 100 + "\n") * 1_000})

    line = (await desk.grep("needle"))[-1]
    assert "éneedlex" in line
    assert len(line) < 500
    lines = await desk.grep("pin", total_max_matches=10**9)
    assert "Narrow the search" in lines[-1]
    assert len("\n".join(lines[1:-1])) <= MAX_RESULT_CHARACTERS


async def test_the_editor_is_asked_about_a_bounded_number_of_hits(desk):
    desk.save({f"{number:03}.txt": "x\n" for number in range(250)})

    lines = await desk.grep("x", total_max_matches=300)

    assert lines[0] == "250 matches in 250 files:"
    assert "the editor was not asked" in lines[-1]
    assert len(desk.asked) == MAX_HITS_CHECKED


@pytest.mark.parametrize("desk", ["ripgrep"], indirect=True)
async def test_ripgrep_gets_no_secret_and_ends_on_cancel(desk, tmp_path, monkeypatch):
    program, report = tmp_path / "rg", tmp_path / "report"
    env, sleep = shutil.which("env"), shutil.which("sleep")
    program.write_text(f"#!/bin/sh\n{{ {env}; echo pid=$$; }} > '{report}'\nexec {sleep} 60\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("GEMINI_API_KEY", "made-up")

    search = asyncio.create_task(desk.grep("x"))
    await until(lambda: report.exists() and "pid=" in report.read_text())
    search.cancel()
    await asyncio.wait([search])

    assert "made-up" not in report.read_text()
    with pytest.raises(ProcessLookupError):
        os.kill(int(report.read_text().rpartition("pid=")[2]), 0)


def test_the_declared_names_are_the_current_ones():
    properties = GREP_SEARCH.declare()["parametersJsonSchema"]["properties"]

    assert {"dir_path", "include_pattern"} <= set(properties)
    assert not {"path", "include"} & set(properties)
