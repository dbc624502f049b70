from acp_server.config.settings import Context
from acp_server.features.instructions.discovery import Layout
from acp_server.features.instructions.plugin import InstructionsPlugin
from acp_server.features.instructions.system_prompt import SystemPrompt
from tests.support.gemini import read, say
from tests.support.inprocess import Chat


async def test_context_files_import_within_limits_and_a_folders_own_joins_once(env, project, model):
    project.write("~/secret.md", "Private.")
    project.write("GEMINI.md", "Top. @./a.md `@./b.md`\n```\n@./b.md\n```\n@../home/secret.md @alice")
    project.write("a.md", "Imported. @./GEMINI.md".encode("utf-16"))
    project.write("b.md", "In code.")
    project.write("lib/AGENTS.md", "Library rule.")
    project.write("lib/a.py", "pass\n")
    project.write(".gemini/system.md", "Use ${read_file_ToolName}.")
    layout = Layout(Context.model_construct(), [project.root])
    variables = {"GEMINI_SYSTEM_MD": "1", "GEMINI_WRITE_SYSTEM_MD": "default.md"}
    chat = Chat(model, project.root, SystemPrompt(variables), InstructionsPlugin(lambda: layout))
    model.will(read("lib/a.py"), say("One."), read("lib/a.py"), say("Two."))

    await chat.prompt("Look.")
    await chat.prompt("Again.")

    (system,) = {turn.system for turn in model.turns}
    assert system.startswith("Use read_file.")
    assert project.path("default.md").read_text().startswith("You are")
    assert "Imported." in system
    assert not any(text in system for text in ("In code.", "Private.", "Library rule."))
    assert model.turns[-1].text.count("Library rule.") == 1
    circle, outside = chat.user.notices
    assert "circle" in circle
    assert "outside" in outside


async def test_a_folders_claude_md_joins_until_it_has_an_agents_md(env, project, model):
    project.write("lib/CLAUDE.md", "Library rule.")
    project.write("lib/a.py", "pass\n")
    chat = Chat(model, project.root, InstructionsPlugin(lambda: Layout(Context.model_construct(), [project.root])))
    model.will(read("lib/a.py"), say("Done."))

    await chat.prompt("Look.")
    await chat.prompt("/memory list")
    assert "Library rule." in model.turns[-1].text
    assert "lib/CLAUDE.md" in chat.user.said

    project.write("lib/AGENTS.md", "Newer rule.")
    chat.user.events.clear()
    await chat.prompt("/memory reload")
    assert "CLAUDE.md" not in chat.user.said
