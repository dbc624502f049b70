import asyncio
import json
import sys

from acp_server.agent.events import CallEnded
from tests.support.gemini.replies import call, fail, held, read, replace, say, together, write
from tests.support.subagents import complete, define, invoke
from tests.support.waiting import until

SERVER = """
import json, sys
for line in sys.stdin:
    asked = json.loads(line)
    results = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                       "serverInfo": {"name": "clock", "version": "1"}},
        "tools/list": {"tools": [{"name": "now", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": sys.argv[1]}]},
    }
    if "id" in asked:
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": results[asked["method"]]}), flush=True)
"""


async def test_in_an_editor_it_edits_unsaved_text_under_its_own_name_and_a_cancel_reaches_it(project, model, launch):
    project.write("a.py", "a = 1\nb = 2\nc = 3\n")
    editor = await launch()
    editor.open("a.py")
    editor.append("a.py", "d = 4\n")
    editor.on_dialog(lambda: editor.append("a.py", "e = 5\n"))
    model.will(invoke("generalist"), together(say("Musing."), read("a.py")), replace("a.py", "a = 1", "a = 9"))
    model.will(complete("Changed a."), say("All done."))

    await editor.prompt("Set a to 9")

    assert editor.text("a.py") == "a = 9\nb = 2\nc = 3\nd = 4\ne = 5\n"
    assert [dialog["toolCall"]["title"].split(":")[0] for dialog in editor.dialogs] == ["generalist"]
    completion, edit = editor.cards
    assert "Read a.py" in json.dumps(completion["content"])
    assert "generalist is working: Read a.py" in [update["title"] for update in editor.updates("tool_call_update")]
    assert completion["title"] == "Ask generalist: Look."
    assert (completion["status"], edit["status"], edit["content"][0]["type"]) == ("completed", "completed", "diff")
    assert (editor.said, model.result) == ("All done.", "Changed a.")
    assert "d = 4" not in model.turns[-1].text
    assert {update["title"] for update in editor.updates("session_info_update")} == {"Set a to 9"}

    model.will(invoke("generalist"), slow := held())
    turn = editor.start_prompt("Again")
    await editor.until(lambda: slow.waiting)
    editor.cancel()
    assert await turn == "cancelled"
    await until(lambda: slow.abandoned)
    assert editor.cards[-1]["status"] == "failed"


async def test_it_has_its_own_prompt_model_and_tools_and_cannot_nest(project, model, wired):
    define(project, fields="tools: [ReadFileTool, invoke_agent, globb]\nmodel: gemini-own\ntemperature: 0.2")
    model.will(invoke(), together(write("x.txt", "x"), invoke()), complete({"found": "é"}), read("x.txt"))
    async with wired("--yolo") as (user, prompt):
        await prompt("@scout look")

    main, first, second, after, _ = model.turns
    assert "- scout: Looks" in main.system
    assert "given to the subagent scout" in main.text
    assert (set(first.tools), first.model) == ({"read_file", "complete_task"}, "gemini-own")
    assert first.system.startswith("You scout.")
    assert "invoke_agent" not in first.system
    assert first.body["generationConfig"]["temperature"] == 0.2
    assert all("There is no tool" in result for result in second.results)
    assert json.loads(after.results[0]) == {"found": "é"}
    assert after.model == main.model
    assert not project.path("x.txt").exists()
    assert any("`globb`. Did you mean `glob`?" in notice for notice in user.notices)


async def test_what_it_read_does_not_count_as_seen_by_its_caller(project, model, wired):
    project.write("a.txt", "precious\n")
    model.will(invoke("codebase_investigator"), read("a.txt"), complete("Seen."), write("a.txt", "blind\n"))
    async with wired("--yolo") as (_, prompt):
        await prompt()
    assert project.path("a.txt").read_text() == "precious\n"


async def test_agents_of_one_step_run_together_and_a_later_read_waits(project, model, wired):
    first, second = held(then=complete("One.")), held(then=complete("Two."))
    model.will(together(invoke("generalist"), invoke("generalist"), read("late.txt")), first, second)
    async with wired() as (_, prompt):
        turn = asyncio.create_task(prompt())
        await until(lambda: first.waiting and second.waiting)
        project.write("late.txt", "written meanwhile\n")
        first.release()
        second.release()
        await turn
    assert set(model.results[:2]) == {"One.", "Two."}
    assert "written meanwhile" in model.results[2]


async def test_each_way_of_falling_short_gets_one_last_chance(project, model, wired):
    def dawdle(sent):
        if "invoke_agent" in sent.tools:  # on a busy machine, time ran out before the first request
            return say("Fine.")
        return complete("Late.") if len(sent.tools) == 1 else held()

    define(project, fields="max_turns: 9")
    define(project, "slow", "timeout_mins: 0.01")
    project.write("~/.gemini/settings.json", '{"agents": {"overrides": {"scout": {"runConfig": {"maxTurns": 1}}}}}')
    async with wired() as (user, prompt):
        model.will(invoke(), read("a"), complete("Half."))
        await prompt()
        assert list(model.turns[-2].tools) == ["complete_task"]
        assert model.result == "scout reached the limit of 1 turns, so this may be incomplete.\n\nHalf."

        model.will(invoke(), read("a"), read("b"))
        await prompt()
        assert "gave no report" in model.result

        model.will(invoke(), say("Just words."), say("More words."))
        await prompt()
        assert model.result.endswith("More words.")

        model.will(invoke("slow"), dawdle, dawdle)
        await prompt()
        assert model.result.startswith("slow reached the limit of 0.01 minutes")

        model.forget_script()
        model.will(invoke(), fail(400, "INVALID_ARGUMENT", "No good."))
        assert await prompt() == "end_turn"
        assert "No good" in model.result
        assert user.saw(CallEnded)[-1].failed


async def test_policy_names_an_agent_as_tool_or_as_caller(project, model, wired):
    define(project)
    project.write(
        "~/.gemini/policies/agents.toml",
        '[[rule]]\ntoolName = "generalist"\ndecision = "deny"\npriority = 9\n'
        '[[rule]]\ntoolName = "write_file"\nsubagent = "scout"\ndecision = "allow"\npriority = 9\n',
    )
    model.will(invoke("generalist"), invoke("Generalist"), invoke(), write("a", "a"), complete("Ok."), write("b", "b"))
    async with wired() as (user, prompt):
        user.answer = "reject"
        await prompt()
    assert "generalist" not in model.turns[0].system
    assert "Denied by policy" in model.turns[1].results[-1]
    assert "There is no agent 'Generalist'" in model.turns[2].results[-1]
    assert (project.path("a").exists(), project.path("b").exists(), len(user.dialogs)) == (True, False, 1)


async def test_cancelling_its_dialog_ends_the_whole_turn(model, wired):
    model.will(invoke("generalist"), write("a", "a"))
    async with wired() as (user, prompt):
        user.answer = "cancelled"
        assert await prompt() == "cancelled"
    assert len(model.turns) == 2


async def test_a_projects_agent_is_accepted_once_and_again_when_it_changes(project, model, wired):
    define(project, folder=".gemini/agents")
    async with wired() as (user, prompt):
        user.answer = "reject"
        model.will(invoke())
        await prompt()
        assert "did not accept" in model.result
        user.answer = "allow"
        model.will(together(invoke(), invoke()), complete("Ok."), complete("Ok."))
        await prompt()
        assert len(user.dialogs) == 2
    async with wired() as (user, prompt):
        model.will(invoke(), complete("Ok."))
        await prompt()
        assert not user.dialogs
        define(project, folder=".gemini/agents", role="You do something else.")
        model.will(invoke(), complete("Ok."))
        await prompt()
        assert "You do something else." in str(user.dialogs)


async def test_only_cli_help_reads_the_manual(model, wired):
    pages = [call("get_internal_docs", **args) for args in ({}, {"path": "docs/Subagents.md"}, {"path": "../README"})]
    model.will(invoke("cli_help"), together(*pages), complete("So."))
    async with wired() as (_, prompt):
        await prompt()
    listing, page, outside = model.turns[2].results
    assert "get_internal_docs" not in model.turns[0].tools
    assert "subagents.md: Subagents; " in listing
    assert page.startswith("# Subagents")
    assert "no such page" in outside


async def test_an_inline_server_is_the_agents_alone_and_obeys_the_settings(project, model, wired, env):
    env["HOUR"] = "noon"
    server = {"command": sys.executable, "args": [str(project.write("~/clock.py", SERVER)), "$HOUR"]}
    define(project, fields=f"tools:\nmcpServers: {json.dumps({'clock': server})}")
    model.will(invoke(), call("mcp_clock_now"), complete("Ok."), say("Fine."), invoke())
    async with wired("--yolo") as (_, prompt):
        await prompt()
        assert set(model.turns[1].tools) == {"mcp_clock_now", "complete_task"}
        assert "noon" in model.turns[2].results[0]
        assert "mcp_clock_now" not in model.turns[3].tools
        project.write("~/.gemini/settings.json", '{"mcp": {"excluded": ["clock"]}}')
        await prompt()
        assert "`mcp.excluded` names it" in model.result


async def test_the_command_lists_and_switches_and_a_bad_file_is_named_once(project, model, wired):
    project.write("~/.gemini/agents/bad.md", "No front matter.")
    async with wired() as (user, prompt):
        for text in (
            "Hi",
            "/agents disable generalist",
            "/agents",
            "/agents config cli_help",
            "/agents enable x",
            "Hi",
        ):
            await prompt(text)
        assert ["generalist" in turn.system for turn in model.turns] == [True, False]
        assert sum("bad.md" in notice for notice in user.notices) == 1
        for expected in ("`generalist` is now off", "| built in | off |", "maxTurns` | 10", "no agent `x`"):
            assert expected in user.said
        project.write("~/.gemini/settings.json", '{"experimental": {"enableAgents": false}}')
        await prompt()
        assert "invoke_agent" not in model.turns[-1].tools
