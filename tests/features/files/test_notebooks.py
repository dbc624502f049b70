"""Notebooks are read and edited by cell, and the rest of their JSON stays as it was saved."""

import copy
import json

import pytest

from acp_server.agent.tool import ToolError
from acp_server.features.files.edit import REPLACE
from acp_server.workspace.errors import FileError
from tests.features.files.test_file_tools import folder as folder
from tests.support.gemini import call, read, replace
from tests.support.inprocess import bare_context


def code(name, *source, outputs=()):
    count = 1 if outputs else None
    cell = {"cell_type": "code", "execution_count": count, "id": name, "metadata": {}}
    return cell | {"outputs": list(outputs), "source": list(source)}


PLOT = {"data": {"image/png": "A" * 70_000, "text/plain": ["<Figure>"]}, "metadata": {}, "output_type": "display_data"}
LOG = {"name": "stdout", "output_type": "stream", "text": [f"step {n}\n" for n in range(500)]}
TITLE = {"cell_type": "markdown", "id": "t", "metadata": {"tags": ["top"]}, "source": ["# Café"]}
CELLS = [TITLE, code("a", 'x = "one"\n', "plot(x)", outputs=[LOG, PLOT]), code("b", "y = 2")]


def saved(cells, **style):
    notebook = {"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 5}
    return json.dumps(notebook, **{"indent": 1, "ensure_ascii": False} | style) + "\n"


def changed(place, **fields):
    cells = copy.deepcopy(CELLS)
    cells[place] |= fields
    return cells


async def test_a_read_shows_the_cells_with_outputs_cut_short(folder):
    folder.put("a.ipynb", saved(CELLS))
    text = await folder.read("a.ipynb")
    assert '--- cell 2 (code) ---\nx = "one"\nplot(x)\n--- output of cell 2 ---\nstep 0\n' in text
    assert "step 499\n<Figure>\n[image/png left out]\n--- cell 3" in text
    assert len(text) < 700


@pytest.mark.parametrize(
    "style", [{}, {"indent": "\t", "ensure_ascii": True}, {"indent": None, "separators": (",", ":")}]
)
@pytest.mark.parametrize(
    ("old", "new", "cells"),
    [
        ('"one"', '"é"', changed(1, source=['x = "é"\n', "plot(x)"])),
        ("--- cell 1 (markdown) ---\n# Café\n--- cell 2", "--- cell 1", [CELLS[1], CELLS[2]]),
        ("--- cell 3 (code) ---\ny = 2\n", "", CELLS[:2]),
        ("3 (code)", "3 (raw)", [*CELLS[:2], {"cell_type": "raw", "id": "b", "metadata": {}, "source": ["y = 2"]}]),
    ],
)
async def test_an_edit_changes_only_its_cell_in_the_files_own_style(folder, style, old, new, cells):
    path = folder.put("a.ipynb", saved(CELLS, **style))
    await folder.replace("a.ipynb", old, new)
    assert path.read_text() == saved(cells, **style)


@pytest.mark.parametrize("heading", ["--- cell (code) ---", "--- cell 2 (code) ---"])
async def test_a_new_cell_takes_nothing_from_its_neighbours(folder, heading):
    path = folder.put("a.ipynb", saved(CELLS))
    await folder.replace("a.ipynb", "# Café", f"# Café\n{heading}\nimport os")
    name = json.loads(path.read_text())["cells"][1]["id"]
    assert path.read_text() == saved([TITLE, code(name, "import os"), *CELLS[1:]])


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("step 499", "step 500", "alters no cell"),
        ("<Figure>", "<Figure>\nz = 3", "into the output"),
        ("--- cell 1 (markdown) ---\n", "", "before the first"),
        ("y = 2", "y = 2\n--- cell 4 ---\nz", "no heading"),
        ('"nbformat": 4,', '"nbformat": 4', "no valid notebook"),
    ],
)
async def test_an_edit_that_would_be_lost_or_break_it_is_refused(folder, old, new, cause):
    path = folder.put("a.ipynb", saved(CELLS))
    with pytest.raises(FileError, match=cause):
        await folder.replace("a.ipynb", old, new)
    assert path.read_text() == saved(CELLS)


async def test_a_cell_that_holds_a_heading_stays_one_cell(folder):
    path = folder.put("a.ipynb", saved([code("a", "--- cell 1 (code) ---\n", "x")]))
    await folder.replace("a.ipynb", "x", "y")
    assert path.read_text() == saved([code("a", "--- cell 1 (code) ---\n", "y")])


async def test_a_notebook_is_made_from_cells_and_never_overwritten_unseen(folder):
    await folder.write("new.ipynb", "--- cell (markdown) ---\n# Hi\n--- cell (code) ---\nx = 1\n")
    cells = json.loads((folder.root / "new.ipynb").read_text())["cells"]
    assert [(cell["cell_type"], cell["source"]) for cell in cells] == [("markdown", ["# Hi"]), ("code", ["x = 1"])]
    folder.put("a.ipynb", saved(CELLS))
    await folder.read("a.ipynb")
    with pytest.raises(ToolError, match="lose its outputs"):
        await folder.write("a.ipynb", saved([TITLE]))


async def test_a_heading_whose_number_has_passed_to_another_cell_is_refused(folder):
    folder.put("a.ipynb", saved(CELLS))
    args = {"file_path": "a.ipynb", "old_string": "--- cell 3 (code) ---", "new_string": "--- cell 3 (raw) ---"}
    invocation = REPLACE.invoke(args, folder.view)
    await invocation.prepare(bare_context())
    folder.put("a.ipynb", saved([code("n", "new"), *CELLS]))
    with pytest.raises(FileError, match="someone else"):
        await invocation.run(bare_context())


@pytest.mark.slow
async def test_unsaved_cells_and_typing_during_the_dialog_are_kept(editor, model):
    editor.open("a.ipynb", saved(CELLS))
    editor.type("a.ipynb", saved(changed(2, source=["y = 20"])))
    editor.on_dialog(lambda: editor.type("a.ipynb", editor.text("a.ipynb").replace("# Café", "# Tea")))
    patch = "*** Begin Patch\n*** Update File: a.ipynb\n@@\n-y = 21\n+y = 22\n*** End Patch"
    model.will(read("a.ipynb"), replace("a.ipynb", "y = 20", "y = 21"), call("apply_patch", input=patch))

    await editor.prompt("Raise y")

    assert editor.text("a.ipynb") == saved(changed(2, source=["y = 22"])).replace("# Café", "# Tea")
