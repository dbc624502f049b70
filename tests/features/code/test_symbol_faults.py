"""References, renames and moves with no server, with a near miss, and with a server that answers amiss."""

import pytest

from acp_server.features.code.symbols.positions import columns_of, spliced, splices
from tests.support.gemini import call
from tests.support.language_servers import script_toy, span

AT = {"file_path": "a.toy", "line": 1, "symbol": "total"}
RENAME = call("rename_symbol", **AT, new_name="sum")
TO_SUM = [{"range": span(0, 5), "newText": "sum"}]


@pytest.mark.parametrize(
    ("symbol", "line", "columns"),
    [
        ("a", "a = ab + $a + a_ + a", [0, 19]),
        ("self.a", "a = self.a", [9]),
        ("a =", "a = self.a", [0]),
        ("Cart.a", "def a():", [4]),
        ("a()", "😀 a", [3]),
    ],
)
def test_a_symbol_is_found_as_a_whole_word(symbol, line, columns):
    assert columns_of(symbol, line) == columns


def test_edits_are_made_in_the_order_of_the_text_and_may_not_overlap():
    edits = [{"range": span(3, 99), "newText": "c\r\n"}, {"range": span(2, 2), "newText": "b"}]
    assert spliced("😀 x\ny", splices("😀 x\ny", edits * 2)) == "😀b c\n\ny"
    with pytest.raises(ValueError, match="Splice"):
        splices("abcdef", [*TO_SUM, {"range": span(4, 6), "newText": ""}])


async def test_without_a_server_the_tools_are_not_offered_and_say_what_to_do(project, model, wired):
    project.write("a.toy", "total\n\ntotal\n")
    model.will(RENAME, call("find_references", **AT | {"line": 2}))
    async with wired() as (_, prompt):
        await prompt()

    assert not {"find_references", "rename_symbol"} & {*model.turns[0].tools}
    assert "No working language server for a.toy is installed. Use grep_search" in model.turns[1].results[0]
    assert model.result == "total is not at a.toy:2. The nearest lines that have it: 1, 3."


@pytest.mark.slow
async def test_edits_outside_the_projects_source_are_left_out(project, model, launch):
    project.write(".git/HEAD", "ref: refs/heads/main\n")
    project.write(".gitignore", "build/\n")
    others = [project.write(name, "total\n") for name in ("~/out.toy", "node_modules/x/b.toy", "build/c.toy")]
    (link := project.root / "link.toy").symlink_to(others[0])
    own = project.write("a.toy", "total\n")
    changes = {path.as_uri(): TO_SUM for path in (own, link, *others)}
    definition = {"uri": own.as_uri(), "range": span(0, 5)}
    script_toy(project, {"textDocument/rename": {"changes": changes}, "textDocument/definition": definition})
    editor = await launch()
    model.will(RENAME)

    await editor.prompt("Rename it.")

    assert [path.read_text() for path in (own, *others)] == ["sum\n", *["total\n"] * 3]
    words = "build/c.toy (ignored by git); 1 file (in a dependency); 1 file (outside the workspace)"
    assert words in model.result


@pytest.mark.slow
@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (lambda uri: {"changes": {uri: [{"range": span(1, 6), "newText": "sum"}]}}, "do not fit"),
        (lambda uri: {"changes": {uri: [{"range": None}]}}, "do not fit"),
        (lambda uri: {"documentChanges": [{"kind": "delete", "uri": uri}]}, "would move, make or delete"),
    ],
)
async def test_an_answer_that_does_not_fit_changes_nothing(project, model, wired, answer, words):
    own = project.write("a.toy", "total = 1\n")
    script_toy(project, {"textDocument/rename": answer(own.as_uri())})
    model.will(RENAME)
    async with wired() as (_, prompt):
        await prompt()

    assert words in model.result
    assert own.read_text() == "total = 1\n"


@pytest.mark.slow
async def test_a_silent_server_costs_a_notice_and_not_the_move(project, model, launch):
    project.write("a.toy", "total\n")
    script_toy(project, {"workspace/willRenameFiles": "silence"})
    editor = await launch()
    model.will(call("move_file", source="a.toy", destination="b.toy"))

    await editor.prompt("Move it.")

    assert (project.root / "b.toy").read_text() == "total\n"
    assert "Imports were not updated" in model.result
    assert "Imports were not updated" in str(editor.dialogs[0])
