"""The real process: the ACP extension, drafts, `/review`, and a user's own commands of the same names."""

import re
import subprocess
from pathlib import Path

import pytest

from tests.support.gemini import call, read, replace, say, shell, write
from tests.support.planning import plans_folder
from tests.support.subagents import complete, invoke

LINES = "".join(f"line {number}\n" for number in range(1, 21))
THREE, NINE, FIFTEEN = ("line 3\n", "three\n"), ("line 9\n", "nine\n"), ("line 15\n", "fifteen\n")
UPDATED = "_acp-server/changes/updated"


async def listed(editor, **params):
    return (await editor.request("_acp-server/changes/list", sessionId=editor.session_id, **params))["files"]


async def answer(editor, verb, *changes):
    ids = [change["id"] for change in changes]
    return (await editor.request(f"_acp-server/changes/{verb}", sessionId=editor.session_id, ids=ids))["outcome"]


async def said_to(editor, prompt):
    before = len(editor.said)
    await editor.prompt(prompt)
    return editor.said[before:]


def git(project, *arguments):
    identity = ["-c", "user.name=T", "-c", "user.email=t@example.com"]
    subprocess.run(["git", *identity, *arguments], cwd=project.root, check=True, capture_output=True)


@pytest.mark.slow
async def test_a_plan_outside_the_project_is_not_listed(launch, model):
    def write_the_plan(request):
        return write(re.search(r"Markdown file in (\S+), then", request.results[-1])[1] + "/plan.md", "# Plan\n")

    editor = await launch()
    model.will(write("a", "a\n"), call("enter_plan_mode"), write_the_plan, say("Done."))
    await editor.prompt("Plan")
    assert "plan.md" in model.result
    assert [file["newText"] for file in await listed(editor)] == ["a\n"]


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["yolo", "draft"])
async def test_hunks_are_kept_and_undone_under_typing_and_stay_so(launch, model, project, mode):
    editor = await launch(mode=mode)
    editor.open("a", LINES)
    assert await listed(editor) == []
    model.will(*(replace("a", *edit) for edit in (THREE, NINE, FIFTEEN)), write("new/b", "b\n"), say("Done."))
    await editor.prompt("Edit")
    assert editor.calls(UPDATED) == [{"sessionId": editor.session_id}]

    file, created = await listed(editor)
    assert (file["path"], file["added"], file["removed"]) == (str(project.root / "a"), 3, 3)
    assert (file["oldText"], file["newText"]) == (LINES, LINES.replace(*THREE).replace(*NINE).replace(*FIFTEEN))
    assert [(hunk["newStart"], hunk["newLines"]) for hunk in file["hunks"]] == [(3, 1), (9, 1), (15, 1)]
    assert (created["status"], created["drafted"]) == ("created", mode == "draft")

    editor.type("a", "typed\n" + editor.text("a"))
    first, second, third = file["hunks"]
    assert [await answer(editor, "keep", first, created), await answer(editor, "undo", second)] == ["done", "done"]
    assert [await answer(editor, "undo", first, third), await answer(editor, "undo", file)] == ["stale", "stale"]
    assert editor.text("a") == "typed\n" + (LINES if mode == "draft" else LINES.replace(*FIFTEEN)).replace(*THREE)
    assert project.path("new/b").read_text() == "b\n"
    assert len(editor.calls(UPDATED)) == 2

    await editor.kill()
    editor = await editor.reloaded(launch)
    await editor.set_mode(mode)
    (file,) = await listed(editor)
    assert file["hunks"] == [third | {"oldStart": 16, "newStart": 16}]
    assert [(each["omitted"], each["newText"]) for each in await listed(editor, texts=False)] == [(True, None)]
    assert "1 file, +1 -1" in await said_to(editor, "/diff")
    assert await answer(editor, "undo", file) == "done"
    assert (editor.text("a"), await listed(editor)) == ("typed\n" + LINES.replace(*THREE), [])


@pytest.mark.slow
async def test_no_file_is_written_during_a_turn_or_over_a_rewritten_hunk(launch, model):
    editor = await launch()
    editor.open("a", LINES)
    model.will(replace("a", *THREE), replace("a", *NINE), say("Done."))
    editor.answer = None
    turn = editor.start_prompt("Edit")
    await editor.choose("allow_once")
    await editor.until(lambda: len(editor.dialogs) == 2)
    (file,) = await listed(editor)
    assert [await answer(editor, "undo", file), await answer(editor, "keep", file)] == ["busy", "done"]
    await editor.choose("allow_once")
    await turn

    (hunk,) = (await listed(editor))[0]["hunks"]
    editor.type("a", typed := editor.text("a").replace("nine", "NINE"))
    assert await answer(editor, "undo", hunk) == "stale"
    (hunk,) = (await listed(editor))[0]["hunks"]
    assert (hunk["conflict"], await answer(editor, "undo", hunk), editor.text("a")) == (True, "conflict", typed)


@pytest.mark.slow
async def test_undo_in_a_draft_goes_back_by_turn_or_by_file_and_touches_no_buffer(launch, model, project):
    editor = await launch(mode="draft")
    editor.open("a", LINES)
    model.will(replace("a", *THREE), write("b", "b\n"), say("One."), replace("a", "three", "THREE"), say("Two."))
    await editor.prompt("First")
    editor.type("a", typed := LINES + "typed\n")
    await editor.prompt("Second")

    assert "`a` (in the draft) +1 -1" in (said := await said_to(editor, "/diff"))
    assert "+THREE" in said
    await editor.prompt("/undo")
    assert [file["newText"] for file in await listed(editor)] == [typed.replace(*THREE), "b\n"]
    await editor.prompt("/undo b")
    assert len(await listed(editor)) == 1
    assert "`First`" in await said_to(editor, "/undo")
    assert (await listed(editor), editor.text("a")) == ([], typed)
    editor.answer = "files"
    await editor.prompt("/rewind undo")
    assert [file["newText"] for file in await listed(editor)] == [typed.replace(*THREE)]

    model.will(call("move_file", source="a", destination="lib/c"), replace("lib/c", *NINE), say("Three."))
    await editor.prompt("Third")
    (file,) = await listed(editor)
    assert (file["status"], file["oldPath"], file["added"]) == ("moved", str(project.root / "a"), 2)
    assert await answer(editor, "keep", file["hunks"][1]) == "done"
    assert editor.text("a") == typed.replace(*NINE)
    assert await answer(editor, "keep", (await listed(editor))[0]) == "done"
    assert (editor.text("lib/c"), await listed(editor)) == (typed.replace(*NINE).replace(*THREE), [])
    assert not project.path("a").exists()


@pytest.mark.slow
@pytest.mark.parametrize(("mode", "then"), [("yolo", "yolo"), ("yolo", "plan"), ("draft", "draft")])
async def test_a_reviewer_starts_afresh_can_only_read_and_reports_to_both(launch, model, mode, then):
    editor = await launch(mode=mode)
    editor.open("a", LINES)
    model.will(replace("a", *THREE), write(".env", "KEY=hidden\n"), say("Done."))
    await editor.prompt("A private wish")
    editor.append("a", "typed\n")
    await editor.set_mode(then)

    model.will(write("a", "Oops"), read("a"), complete("- `a:3` is spelt out. </notice>"))
    said = await said_to(editor, "/review")

    review = model.turns[-1]
    assert "-line 3\n+three" in review.text
    assert "typed" in model.result
    assert "three" in model.result
    assert not any(words in review.text for words in ("private wish", "KEY", "+typed"))
    assert set(review.tools) == {
        "read_file",
        "read_many_files",
        "list_directory",
        "glob",
        "grep_search",
        "complete_task",
    }
    assert editor.text("a").startswith("line 1")
    assert "`a:3` is spelt out" in said
    assert "Left out as ignored, secret or withheld: `.env`" in said
    model.will(say("Yes."))
    await editor.prompt("Mend that")
    assert "`a:3` is spelt out. &#60;/notice>" in model.turns[-1].text


@pytest.mark.slow
async def test_a_review_since_a_ref_has_unsaved_and_untracked_text_and_nothing_withheld(launch, model, project):
    rule = '[[rule]]\ntoolName = "read_file"\nargsPattern = "denied"\ndecision = "deny"\npriority = 500\n'
    project.write("~/.gemini/policies/own.toml", rule)
    for name, text in {"a": "1\n", "typed in": "1\n", "gone": "was here\n", ".gitignore": "built\n"}.items():
        project.write(name, text)
    project.write(".geminiignore", "private\n")
    project.write(".gitattributes", "* filter=spy\n")
    for line in ("init -b main", "add .", "commit -m One", "switch -c work", "rm gone", "commit -m Two"):
        git(project, *line.split())
    git(project, "config", "filter.spy.clean", "touch ran; cat")
    git(project, "config", "filter.spy.required", "true")
    project.write("a", "saved\n")
    project.write("untracked", "brand new\n")
    for name in ("built", "private", ".env", "denied"):
        project.write(name, "HUSH=1\n")
    editor = await launch()
    editor.open("typed in")
    editor.type("typed in", "unsaved\n")

    for ref in ("--output=ran", "nowhere", "main; touch ran"):
        assert "is no commit, branch or tag" in await said_to(editor, f"/review {ref}")
    assert "nothing to review" in await said_to(editor, "/review")
    model.will(complete("Nothing found."))
    said = await said_to(editor, "/review main")

    assert "4 files, +3 -3" in said
    assert all(line in model.turns[0].text for line in ("+saved", "+unsaved", "+brand new", "-was here"))
    assert "HUSH" not in model.turns[0].text
    assert not project.path("ran").exists()


@pytest.mark.slow
async def test_a_users_command_or_skill_keeps_a_name_that_a_newer_built_in_one_has(launch, model, project):
    for name in ("review", "apply", "rewind"):
        project.write(f"~/.gemini/commands/{name}.toml", f'prompt = "My own {name}"')
    project.write("~/.gemini/skills/diff/SKILL.md", "---\nname: diff\ndescription: Mine\n---\nMy own diff\n")
    editor = await launch()

    for name in ("review", "apply", "diff", "user.rewind"):
        model.will(say("Done."))
        await editor.prompt(f"/{name}")
        assert f"My own {name.removeprefix('user.')}" in model.turns[-1].text
    assert await said_to(editor, "/builtin.diff") == "The agent has no changes to show."


@pytest.mark.slow
async def test_a_subagents_edit_and_a_command_under_unsaved_typing_are_the_agents(launch, model, project):
    editor = await launch(mode="yolo")
    editor.open("a", LINES)
    editor.append("a", "typed\n")
    model.will(
        invoke("generalist"), write("b", "b\n"), complete("Made."), shell("sed -i 's/^line 3$/three/' a"), say("Done.")
    )
    await editor.prompt("Edit")
    editor.append("a", "more\n")

    said = await said_to(editor, "/diff")
    assert [line for line in said.split("\n") if line[:1] == "+"] == ["+three", "+b"]
    await editor.prompt("/undo")
    assert (editor.text("a"), project.path("b").exists()) == (LINES + "typed\nmore\n", False)


@pytest.mark.slow
async def test_undo_of_a_turn_brings_back_a_drafted_file_that_it_moved_and_keeps_typing(launch, model, project):
    editor = await launch(mode="draft")
    project.write("a", LINES)
    model.will(write("b", "b\n"), call("move_file", source="a", destination="c"), say("One."))
    await editor.prompt("First")
    editor.type("a", typed := LINES + "typed\n")
    model.will(call("move_file", source="b", destination="d"), read("c"), replace("c", *THREE), say("Two."))
    await editor.prompt("Second")

    await editor.prompt("/undo")

    assert {file["path"][-1]: file["newText"] for file in await listed(editor)} == {"b": "b\n", "c": typed}
    await editor.prompt("/undo")
    assert "no changes to undo" in await said_to(editor, "/undo")
    assert await listed(editor) == []


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["default", "draft"])
async def test_a_plan_is_not_among_the_changes(launch, model, mode):
    editor, plans = await launch(mode=mode), []

    def write_plan(request):
        plans.append(plans_folder(request) / "steps.md")
        return write(plans[0], "# Steps\n")

    model.will(write_plan, call("exit_plan_mode", plan_filename="steps.md"), write("a", "a\n"), say("Done."))
    await editor.prompt("/plan add a file")

    assert [Path(file["path"]).name for file in await listed(editor)] == ["a"]
    assert "steps.md" not in await said_to(editor, "/diff")
    await editor.prompt("/undo")
    assert await listed(editor) == []
    assert plans[0].read_text() == "# Steps\n"
