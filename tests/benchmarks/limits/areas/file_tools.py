import json

from tests.benchmarks.limits.trials import exactly, naming, nearly, saying, trial
from tests.support.gemini import call, read
from tests.support.manners import ZED


@trial("features.files.excerpt.MAX_LINES")
async def lines(bench, limit):
    said = await bench.result(read(bench.write("a.txt", "§\n" * (limit + 1))))
    exactly(limit, said.count("§"), "lines")
    return saying(said, f"start_line={limit + 1}")


@trial("features.files.excerpt.MAX_LINE_LENGTH")
async def line(bench, limit):
    said = await bench.result(read(bench.write("a.txt", "§" * (limit + 1) + "\nshort\n")))
    exactly(limit, said.count("§"), "characters")
    return saying(said, "Long lines are cut")


@trial("features.files.excerpt.MAX_CHARACTERS")
async def characters(bench, limit):
    said = await bench.result(read(bench.write("a.txt", ("§" * 999 + "\n") * (limit // 1000) + "§")))
    nearly(limit, said.count("§"), "characters")
    return saying(said, "start_line")


@trial("features.files.notebooks.cell_text.MAX_OUTPUT_LINES")
async def output_lines(bench, limit):
    cell = {"cell_type": "code", "source": "", "outputs": [{"output_type": "stream", "text": "§\n" * (limit + 5)}]}
    said = await bench.result(read(bench.write("a.ipynb", json.dumps({"nbformat": 4, "cells": [cell]}))))
    exactly(limit, said.count("§"), "lines")
    return saying(said, "5 lines left out")


@trial("features.files.read_many.MAX_FILES")
async def many_files(bench, limit):
    names = bench.files("{}.txt", limit + 1, "§\n")
    said = await bench.result(call("read_many_files", include=["*.txt"]))
    saying(said.splitlines()[-1], names[-1])
    return exactly(limit, said.count("§"), "read, and the other named")


@trial("base.media.MAX_MEDIA_BYTES")
async def media(bench, limit):
    return naming(limit, await bench.result(read(bench.sparse("big.png", limit + 1, b"\x89PNG\r\n\x1a\n"))))


@trial("workspace.changes.MAX_CHANGED_FILES")
async def patched_files(bench, limit):
    sections = "".join(f"*** Add File: new/{number}\n+x\n" for number in range(limit + 1))
    said = await bench.result(call("apply_patch", input=f"*** Begin Patch\n{sections}*** End Patch"))
    assert not bench.path("new").exists()
    return naming(limit, said)


@trial("features.files.move.MAX_MOVED_PATHS")
async def moved_paths(bench, limit):
    bench.crowd("many", limit)
    said = await bench.result(call("move_file", source="many", destination="moved"))
    assert not bench.path("moved").exists()
    return naming(limit, said, "shell command")


@trial("workspace.moving.MAX_FILES_ASKED_ABOUT")
async def files_asked_about(bench, limit):
    *_, last, past = sorted(bench.files("old/{}.txt", limit + 1))
    editor = await bench.open(ZED)
    for name in (last, past):
        editor.open(name)
        editor.append(name, "typed\n")
    await bench.result(call("move_file", source="old", destination="new"))
    assert ["typed" in editor.text(name.replace("old", "new")) for name in (last, past)] == [True, False]
    assert "typed" in editor.text(past)
    return "The typing in the last file stayed under its old name"
