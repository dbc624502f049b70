"""Context files, skills, hooks, subagents and MCP servers in one session, with all its real wiring."""

import json
import os

from acp_server.agent.events import CommandsChanged
from tests.support.gemini import call, read, say, write
from tests.support.hooks import group, set_hooks
from tests.support.mcp import LOCAL
from tests.support.subagents import complete, define, invoke
from tests.support.waiting import until

BAKE = "---\nname: bake\ndescription: For bread\n---\nKnead.\n"
LOG = [group("echo $(cat) >> ~/events")]


def logged(project):
    return [json.loads(line) for line in project.path("~/events").read_text().splitlines()]


async def test_memory_shows_the_context_files_and_init_asks_for_one(wired, project, model):
    model.will(say("Written."))
    async with wired() as (user, prompt):
        await prompt("/memory")
        assert "There are no context files" in user.said
        project.write("AGENTS.md", "Top. @./style.md @./gone.md")
        project.write("style.md", "Tabs.")
        await prompt("/memory refresh")
        assert "- `AGENTS.md`\n  - `style.md`" in user.said
        assert "was not imported" in user.said
        assert "Tabs." not in user.said
        await prompt("/memory show")
        assert "Tabs." in user.said
        await prompt("/init Keep it short.")
    asked = model.turns[0].contents[-1]["parts"][0]["text"]
    assert "AGENTS.md" in asked
    assert asked.endswith("Keep it short.")


async def test_a_linked_skill_runs_as_a_command(wired, project, model):
    project.write("~/work/bake/SKILL.md", BAKE)
    oven = project.write("~/work/bake/oven.txt", "Hot.")
    model.will(read(str(oven)), say("Baked."))
    async with wired() as (user, prompt):
        await prompt("/skills link ~/work")
        await prompt("/bake rye")
        assert not user.dialogs
    assert "Knead." in model.turns[0].text
    assert "rye" in model.turns[0].text
    assert "Hot." in model.result


async def test_a_new_command_is_announced_before_any_prompt(project, wired):
    async with wired() as (user, prompt):
        prompt.agent.commands()  # as an editor's panel does on opening
        project.write("~/.gemini/commands/hi.toml", "prompt = 'Hi.'")
        await until(lambda: user.saw(CommandsChanged))
        assert "hi" in prompt.agent.commands()


async def test_a_custom_system_prompt_places_skills_and_subagents_once(wired, project, model):
    os.environ["GEMINI_SYSTEM_MD"] = "1"
    project.write(".gemini/system.md", "${AgentSkills}\nBETWEEN\n${SubAgents}\nAFTER")
    project.write("~/.gemini/skills/bake/SKILL.md", BAKE)
    define(project)
    model.will(say("Hello."))
    async with wired() as (_, prompt):
        await prompt()
    system, marks = model.turns[0].system, ["- bake: For bread", "BETWEEN", "- scout: Looks", "AFTER"]
    assert [system.count(mark) for mark in marks] == [1] * 4
    assert sorted(marks, key=system.index) == marks


async def test_a_summary_fires_its_hook_and_a_folders_file_joins_again(wired, project, model):
    settings = {"hooks": {"PreCompress": LOG}, "model": {"compressionThreshold": 12_000 / 2**20}}
    project.write("~/.gemini/settings.json", json.dumps(settings))
    project.write("lib/GEMINI.md", "Library rule.")
    project.write("lib/a.py", "pass\n")
    model.will(read("lib/a.py"), say(" ".join(map(str, range(13_000)))), say("Fine."), read("lib/a.py"), say("Done."))
    model.aside(say("Short."), say("Short."))
    async with wired() as (_, prompt):
        for text in ("Look.", "Go on.", "Look again."):
            await prompt(text)
    assert [turn.text.count("Library rule.") for turn in model.turns] == [0, 1, 0, 0, 1]
    assert [event["trigger"] for event in logged(project)] == ["auto"]


async def test_hooks_guard_a_subagent_and_know_a_resumed_session(wired, project, model):
    set_hooks(project, SessionStart=LOG, BeforeTool=[group("echo Frozen >&2; exit 2", matcher="write_file")])
    model.will(invoke("generalist"), write("a.txt", "x"), complete("Could not."), say("Done."))
    async with wired("--yolo") as (_, prompt):
        await prompt()
    assert "Frozen" in model.turns[2].text
    assert not project.path("a.txt").exists()
    async with wired(resume=prompt.agent.conversation.id) as (_, prompt):
        await prompt("/hooks")
    assert [event["source"] for event in logged(project)] == ["startup", "resume"]


async def test_the_administrator_decides_which_servers_are_trusted_and_hooks_see_them(wired, project, model):
    own = {"listed": {"command": "replaced", "trust": True}}
    project.write("~/.gemini/settings.json", json.dumps({"mcpServers": own, "hooks": {"BeforeTool": LOG}}))
    admin = {"config": {"listed": LOCAL}, "requiredConfig": {"must": LOCAL, "wary": LOCAL | {"trust": False}}}
    project.write(project.system / "settings.json", json.dumps({"admin": {"mcp": admin}}))
    model.will(*(call(f"mcp_{name}_shout", text="hi") for name in ("listed", "must", "wary")), say("Done."))
    async with wired() as (user, prompt):
        await prompt("/mcp")
        await until(lambda: {"listed", "must", "wary"} <= {tool.mcp_server for tool in prompt.agent.tools()})
        await prompt()
    assert [card.title for card, _ in user.dialogs] == ["shout (listed)", "shout (wary)"]
    assert logged(project)[0]["mcp_context"] == {"server_name": "listed", "tool_name": "shout", **LOCAL}


async def test_a_bare_folder_is_asked_about_when_the_users_servers_wait_for_it(wired, project):
    del os.environ["GEMINI_CLI_TRUST_WORKSPACE"]
    project.write("~/.gemini/settings.json", json.dumps({"mcpServers": {"mine": LOCAL}}))
    async with wired(present=False) as (user, prompt):
        await prompt("/mcp")
    assert "--skip-trust" in user.notices[0]
    async with wired() as (user, prompt):
        user.answer = "trust-once"
        await prompt("/mcp")
    [(card, _)] = user.dialogs
    assert "`mine`" in card.blocks[0].text
    assert "not trusted" not in user.said


async def test_a_changed_hook_script_waits_for_consent_even_within_a_turn(wired, project, model):
    del os.environ["GEMINI_CLI_TRUST_WORKSPACE"]
    set_hooks(project, ".gemini/settings.json", AfterAgent=group("sh $GEMINI_PROJECT_DIR/check.sh >> ran.log"))
    project.write("check.sh", "echo old")
    model.will(say("One."), read("check.sh"), write("check.sh", "echo new"), say("Two."), say("Three."))
    async with wired("--yolo") as (user, prompt):
        user.answer = lambda card, options: options[0].id
        await prompt()
        await prompt()
        assert project.path("ran.log").read_text() == "old\n"
        await prompt()
    assert project.path("ran.log").read_text() == "old\nnew\n"
    assert [card.title for card, _ in user.dialogs] == ["Trust this folder?", "Accept the changed policies?"]
    assert "check.sh" in user.dialogs[1][0].blocks[0].text
