"""Reads number their lines, and a copy of those numbers never reaches a file."""

import json

import pytest

from acp_server.agent.tool import ToolError
from acp_server.features.files.read import READ_FILE
from acp_server.workspace.errors import FileError
from acp_server.workspace.placing import Quote
from tests.features.files.test_file_tools import folder as folder
from tests.support.gemini import call

CODE = "def f():\n\ta = 1\n\n\treturn a\n"
TABLE = "id\tname\n1\tapple\n2\tpear\n"


async def test_lines_are_numbered_as_in_the_file(folder):
    folder.put("a.py", CODE)
    folder.put("t.tsv", TABLE)
    part = await folder.call(READ_FILE, file_path="a.py", start_line=2, end_line=3)
    assert part.text == "[a.py: lines 2-3 of 4.]\n2\t\ta = 1\n3\t\n"
    table = await folder.read_many("t.tsv")
    assert table.text == "--- t.tsv ---\n1\tid\tname\n2\t1\tapple\n3\t2\tpear\n"
    assert table.plain_text == f"--- t.tsv ---\n{TABLE}"


@pytest.mark.parametrize(
    ("text", "old", "new", "after"),
    [
        (CODE, "2\t\ta = 1", "2\t\ta = 2", CODE.replace("1", "2")),
        (CODE, "2\t\ta = 1\n3\n4\t\treturn a\n", "2\t\ta = 2\n3\n4\t\treturn a\n", CODE.replace("1", "2")),
        (CODE, "a = 1\n3\t\n", "a = 2\n\n", CODE.replace("1", "2")),
        (CODE, "     2\t\ta = 1", "     2\t\ta = 1\n\tb = 2", CODE.replace("1", "1\n\tb = 2")),
        (CODE, "\ta = 1", "2\t\ta = 1\n3\t\tb = 2", CODE.replace("1", "1\n\tb = 2")),
        (TABLE, "1\tapple", "1\tfig", TABLE.replace("apple", "fig")),
        (TABLE, "2\t1\tapple", "2\t1\tfig", TABLE.replace("apple", "fig")),
        (TABLE, "2\t1\tapple\n3\t2\tpear", "1\tfig\n2\tpear", TABLE.replace("apple", "fig")),
        (TABLE, "1\tid\tname", "1\tid\tfruit", TABLE.replace("name", "fruit")),
    ],
)
async def test_a_quote_may_copy_the_numbers_and_the_files_own_stay(folder, text, old, new, after):
    path = folder.put("a", text)
    await folder.replace("a", old, new)
    assert path.read_text() == after


async def test_a_wrong_number_in_a_table_is_not_taken_for_a_lines(folder):
    folder.put("a", TABLE)
    with pytest.raises(FileError, match="not in the file"):
        await folder.replace("a", "2\tapple", "2\tfig")


def test_a_numbered_quote_drifts_as_a_plain_one_does():
    assert Quote("1\tx = 1", "1\tx = 2").has_drifted("x = 1\n", "x = 10\n")


@pytest.mark.slow
async def test_a_patch_may_copy_the_numbers(editor, model, project):
    project.write("a.py", CODE)
    hunk = "@@ 1\tdef f():\n-2\t\ta = 1\n+2\t\ta = 2\n 3\t\n 4\t\treturn a"
    model.will(call("apply_patch", input=f"*** Begin Patch\n*** Update File: a.py\n{hunk}\n*** End Patch"))
    await editor.prompt("Set a to 2")
    assert editor.text("a.py") == CODE.replace("1", "2")


@pytest.mark.parametrize(("name", "target"), [("a.py", "a.py"), ("a.py", "copy.py"), ("a.txt", "a.txt")])
async def test_a_reads_numbers_are_not_written(folder, name, target):
    path = folder.put(name, CODE)
    shown = (await folder.call(READ_FILE, file_path=name)).text
    with pytest.raises(ToolError, match="number and tab"):
        await folder.write(target, shown.replace("a = 1", "a = 2"))
    assert [each.read_text() for each in path.parent.iterdir()] == [CODE]


async def test_a_table_that_counts_up_is_written_with_a_remark(folder):
    assert "a number and a tab" in (await folder.write("t.tsv", "1\tapple\n2\tpear\n")).text
    assert "a number and a tab" not in (await folder.write("t.tsv", "1\tapple\n2\tpear\n3\tfig\n")).text


@pytest.mark.slow
async def test_the_model_gets_a_mentioned_file_numbered(editor, model, project):
    project.write("a.py", CODE)
    await editor.prompt("Look at @a.py:4")
    assert json.dumps("4\t\treturn a")[1:-1] in json.dumps(model.turns[-1].contents)
