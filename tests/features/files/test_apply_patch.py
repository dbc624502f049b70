"""`apply_patch` in the real server: one dialog, whole or not at all, and each path under the rules and hooks."""

import json
import re
from pathlib import Path

import pytest

from acp_server.base.redaction import REDACTED
from tests.support.a2a import chatting
from tests.support.connection import RpcError
from tests.support.gemini import call, read, say, together
from tests.support.hooks import group, printing, set_hooks, specific
from tests.support.responses_server import ResponsesServer, function_call, message
from tests.support.rules import USER, rule


def text_of(*sections):
    return "\n".join(["*** Begin Patch", *sections, "*** End Patch"])


def patch(*sections):
    return call("apply_patch", input=text_of(*sections))


def update(name, old="x", new="y", to=""):
    return f"*** Update File: {name}\n" + (f"*** Move to: {to}\n" if to else "") + f"@@\n-{old}\n+{new}"


def add(name, text="new"):
    return f"*** Add File: {name}\n+{text}"


def delete(name):
    return f"*** Delete File: {name}"


def tree(project):
    paths = sorted(project.root.rglob("*"))
    return {str(path.relative_to(project.root)): path.is_file() and path.read_bytes() for path in paths}


EVERYTHING = (update("a"), add("deep/new"), update("b", to="moved/b"), delete("c"), update("d"))


def write_files(project, names="abcd"):
    for name in names:
        project.write(name, "top\nx\nend\n")
    return tree(project)


async def test_a_patch_is_one_dialog_keeps_typing_and_is_rewound_whole(editor, model, project):
    write_files(project)
    project.path("d").write_bytes(b"\xef\xbb\xbftop\r\nx\r\n")
    before = tree(project)
    for name in "ab":
        editor.open(name)
        editor.append(name, "unsaved\n")
    editor.on_dialog(lambda: editor.type("a", "typed\n" + editor.text("a")))
    model.will(patch(*EVERYTHING), say("Done."))

    await editor.prompt("Go.")

    [dialog] = editor.dialogs
    assert sum(block["type"] == "diff" for block in dialog["toolCall"]["content"]) == 5
    for card in (dialog["toolCall"], editor.cards[-1]):
        assert all(words in str(card["content"]) for words in ("This changes `a`", "This creates `deep/new`"))
    assert (editor.text("a"), editor.text("moved/b")) == ("typed\ntop\ny\nend\nunsaved\n", "top\ny\nend\nunsaved\n")
    now = tree(project)
    assert (now["d"], now["deep/new"], now.keys() & {"b", "c"}) == (b"\xef\xbb\xbftop\r\ny\r\n", b"new\n", set())

    editor.on_dialog(None)
    await editor.prompt("/rewind 1")
    assert (editor.text("a"), editor.text("b")) == ("typed\ntop\nx\nend\nunsaved\n", "top\nx\nend\nunsaved\n")
    assert [tree(project).get(name) for name in ("c", "d", "deep")] == [before["c"], before["d"], None]


@pytest.mark.slow
async def test_one_part_that_has_no_place_leaves_every_file_alone(editor, model, project):
    before = write_files(project)
    bad = [update("d", "gone"), update("missing"), add("d"), update("d", to="c"), delete("missing"), update("./a")]
    for section in [*bad, add("deep"), add("b/inside")]:
        model.will(patch(update("a"), add("deep/new"), section), say("Done."))
        await editor.prompt("Go.")
        assert (tree(project), editor.dialogs, editor.cards[-1]["status"]) == (before, [], "failed")

    for name in "dc":
        editor.open(name)
        editor.on_dialog(lambda name=name: editor.type(name, "top\nmine\nend\n"))
        model.will(patch(*EVERYTHING[: 5 if name == "d" else 4]), say("Done."))
        await editor.prompt("Go.")
        assert (tree(project), editor.text(name)) == (before, "top\nmine\nend\n")
        assert "No other file was changed" in model.result


@pytest.mark.slow
async def test_a_failure_half_way_takes_the_earlier_changes_back(editor, model, project):
    before = write_files(project, "abcde")
    editor.open("c")
    editor.append("c", "unsaved\n")
    editor.open("e")
    editor.before("fs/write_text_file", lambda: editor.type("e", "typed as the patch lands\n"))
    model.will(patch(*EVERYTHING, delete("e")), say("Done."))
    await editor.prompt("Go.")
    assert "e was left alone" in model.result
    assert (tree(project), editor.text("a"), editor.text("c")) == (before, "top\nx\nend\n", "top\nx\nend\nunsaved\n")

    for interrupt in (_refuse, editor.cancel):
        writes = []
        editor.before("fs/write_text_file", lambda w=writes, f=interrupt: w.append(1) or (len(w) == 2 and f()))
        model.will(patch(update("a"), update("d"), update("b")), *([say("Done.")] if interrupt is _refuse else []))
        await editor.prompt("Go.")
        assert len(writes) > 2
        assert tree(project) == before


def _refuse():
    raise RpcError(-32603, "The editor failed")


@pytest.mark.slow
async def test_rules_and_hooks_hold_for_each_path_even_in_yolo(launch, model, project):
    rules = [
        rule("deny", toolName="write_file", argsPattern=r'\.lock"'),
        rule("deny", toolName="replace", argsPattern='"file_path":"frozen/'),
        rule("deny", toolName="delete_file", argsPattern="keep"),
        rule("deny", toolName="apply_patch", argsPattern="FIXME"),
    ]
    project.write(USER, "\n".join(rules))
    log, rewrite = project.home / "after", printing(specific(tool_input={"new_string": "other"}))
    set_hooks(
        project,
        BeforeTool=[
            group("grep -q 'generated\\|TODO' && exit 2 || exit 0", matcher="^write_file$"),
            group(f"grep -q reword && {rewrite} || exit 0", matcher="^replace$"),
        ],
        AfterTool=[group(f"(cat; echo) > {log}.$$", matcher="write_file|replace")],
    )
    (project.root / "alias").symlink_to("frozen")
    before = write_files(project, ["a", "b", "uv.lock", "frozen/a", "generated", "keep"])
    editor = await launch(mode="yolo")
    refused = [
        *(update(name) for name in ("uv.lock", "frozen/a", "./frozen/a", "alias/a", "generated")),
        *(add(name) for name in ("new.lock", "frozen/b", "generated2")),
        *(update("b", to=name) for name in ("b.lock", "frozen/b")),
        *(delete(name) for name in ("frozen/a", "generated", "keep")),
        *(update("b", new=text) for text in ("FIXME", "TODO", "reword")),
    ]
    model.will(together(*(patch(update("a"), each) for each in refused)), say("Done."))
    await editor.prompt("Try.")
    assert tree(project) == before

    model.will(patch(update("a"), add("new")), say("Done."))
    await editor.prompt("Go.")
    told = [json.loads(path.read_text()) for path in project.home.glob("after.*")]
    assert {each["tool_name"]: each["tool_input"] for each in told} == {
        "replace": {"file_path": "a", "old_string": "x", "new_string": "y"},
        "write_file": {"file_path": "new", "content": "new\n"},
    }


@pytest.mark.slow
async def test_what_asks_in_each_mode(launch, model, project):
    project.write(USER, rule("allow", toolName=["write_file", "replace"], argsPattern='"file_path":"docs/'))
    project.write(".env", "TOKEN=made-up-value-1234\nPORT=8\n")
    write_files(project, ["a", "b", "docs/a"])
    editor = await launch(mode="plan")

    async def asks(*sections, answer="reject_once"):
        count, editor.answer = len(editor.dialogs), answer
        model.will(patch(*sections), say("Done."))
        await editor.prompt("Go.")
        return len(editor.dialogs) > count, editor.cards[-1]["status"]

    assert await asks(update("a")) == (False, "failed")
    await editor.set_mode("default")
    assert await asks(update("docs/a"), add("docs/b")) == (False, "completed")
    assert await asks(add("docs/c"), update("a")) == (True, "failed")
    assert await asks(update("a"), answer="conversation") == (True, "completed")
    assert await asks(add("c"), update("b", to="z"), delete("a")) == (False, "completed")
    await editor.set_mode("autoEdit")
    for section in (add("../outside"), add(".git/hooks/pre-commit"), update(".env", f"TOKEN={REDACTED}", "TOKEN=1")):
        assert await asks(add("d"), section) == (True, "failed")
    assert await asks(update(".env", "TOKEN=made-up-value-1234", "TOKEN=1")) == (False, "failed")
    assert "made-up" not in model.result


@pytest.fixture
def gpt(project):
    server = ResponsesServer()
    server.settings = {"acpServer": {"providers": {"work": {"api": "responses", "baseUrl": server.url}}}}
    server.settings["acpServer"]["providers"]["work"]["models"] = {"gpt-5.5": {"contextWindow": 200_000}}
    project.write("~/.gemini/settings.json", json.dumps(server.settings))
    yield server
    server.close()
    assert not server.refusals


def edit_tools(body):
    return {tool["name"] for tool in body["tools"]} & {"apply_patch", "replace"}


async def test_each_model_is_offered_its_own_tool_and_either_can_be_called(gpt, project, model, env):
    write_files(project, "ab")
    async with chatting(project.root, "--approval-mode", "auto_edit") as (_, prompt):
        model.will(read("a"), call("replace", file_path="a", old_string="x", new_string="y"), say("Done."))
        await prompt()
        await prompt("/model work/gpt-5.5")
        again = function_call("replace", {"file_path": "b", "old_string": "x", "new_string": "z"})
        gpt.will([function_call("apply_patch", {"input": text_of(update("a", "y", "z"))}), again], [message("Done.")])
        await prompt()
    assert set(tree(project).values()) == {b"top\nz\nend\n"}
    assert "apply_patch" not in str(model.turns[0])
    first, second = gpt.bodies
    assert edit_tools(first) == {"apply_patch"}
    assert ("`apply_patch`" in first["instructions"], "`replace`" in first["instructions"]) == (True, False)
    assert (first["tools"], first["instructions"]) == (second["tools"], second["instructions"])


@pytest.mark.parametrize(
    ("tools", "offered"),
    [
        ({"exclude": ["replace"]}, set()),
        ({"exclude": ["apply_patch"]}, {"replace"}),
        ({"exclude": ["write_file"]}, {"apply_patch"}),
        ({"core": ["read_file", "replace"]}, {"apply_patch"}),
    ],
)
async def test_settings_that_name_replace_hold_for_a_patch(gpt, project, env, tools, offered):
    project.write("~/.gemini/settings.json", json.dumps(gpt.settings | {"tools": tools}))
    write_files(project, "a")
    gpt.will([function_call("apply_patch", {"input": text_of(update("a"))})], [message("Done.")])
    async with chatting(project.root, "-m", "work/gpt-5.5", "--approval-mode", "auto_edit") as (_, prompt):
        await prompt()
    assert edit_tools(gpt.bodies[0]) == offered
    assert (b"y" in tree(project)["a"]) == ("apply_patch" in offered)


async def test_a_subagent_that_is_given_replace_can_patch_but_not_delete(gpt, project, env):
    project.write(
        "~/.gemini/agents/fixer.md", "---\nname: fixer\ndescription: Fixes.\ntools: [replace]\n---\nFix it.\n"
    )
    write_files(project, "ab")
    gpt.will(
        [function_call("invoke_agent", {"agent_name": "fixer", "prompt": "Go."})],
        [function_call("apply_patch", {"input": text_of(each)}) for each in (update("a"), delete("b"))],
        [function_call("complete_task", {"result": "Done."})],
        [message("Done.")],
    )
    async with chatting(project.root, "-m", "work/gpt-5.5", "--yolo") as (_, prompt):
        await prompt()
    assert edit_tools(gpt.bodies[1]) == {"apply_patch"}
    assert tree(project) == {"a": b"top\ny\nend\n", "b": b"top\nx\nend\n"}


async def test_a_patch_can_write_a_plan_and_nothing_beside_it(project, model, env):
    async with chatting(project.root, "--approval-mode", "plan") as (user, prompt):
        await prompt("/plan")
        plan = Path(re.search("Plans go in `(.*?)`", user.said)[1]) / "plan.md"
        model.will(patch(add(plan, "No."), add("a")), patch(add(plan, "Yes.")), say("Done."))
        await prompt()
    assert (plan.read_text(), tree(project)) == ("Yes.\n", {})
