"""What a project holds for Claude Code: `CLAUDE.md`, `.claude/skills` and `.mcp.json`."""

import json

import pytest

from acp_server.config.configuration import Configuration
from acp_server.config.definition_folders import Folder, Tier
from acp_server.config.settings import Context
from acp_server.features.instructions.discovery import Layout
from acp_server.features.skills.files import read_skills
from tests.support.editor import HOLDING
from tests.support.gemini import call, read, say
from tests.support.mcp import LOCAL, Guarded

TOKEN = "otter-7f3a9c21d4"


def servers(project, **entries):
    project.write(".mcp.json", json.dumps({"mcpServers": entries}))


def test_claude_md_counts_only_in_a_folder_without_our_own_files(env, project):
    for name in ("CLAUDE.md", "a/CLAUDE.md", "a/AGENTS.md", "a/b/CLAUDE.md", "c/.claude/CLAUDE.md"):
        project.write(name, "Rule.")
    layout = Layout(Context.model_construct(), [project.root])

    near = [source.path for source in layout.near(project.path("a/b"))]
    assert near == [project.path(name) for name in ("CLAUDE.md", "a/AGENTS.md", "a/b/CLAUDE.md")]
    assert layout.file_for(project.root) == project.path("CLAUDE.md")  # a new GEMINI.md would hide it
    assert layout.files_in(project.path("c")) == [project.path("c/.claude/CLAUDE.md")]
    assert not Layout(Context.model_construct(file_name=("RULES.md",)), [project.root]).standing()


@pytest.mark.parametrize(
    ("text", "description", "hint"),
    [
        ("# Ship\n\nShips a\nrelease.\n\nMore.", "Ships a release.", ""),
        ("---\nargument-hint: [tag] [notes]\npaths: **/*.py\n---\nShips.", "Ships.", "[tag] [notes]"),
        ("---\ndescription: `ship` it: now\nargument-hint: [tag]\n---\n", "`ship` it: now", "[tag]"),
        ("---\ndescription: >\n  Ships.\nwhen_to_use: On Fridays\n---\n", "Ships. On Fridays", ""),
        ('---\ndescription: "Ships\n  it"\nallowed-tools: [\n  Read\n]\n---\n', "Ships it", ""),
    ],
)
def test_a_skill_is_read_as_people_write_it_for_claude_code(project, text, description, hint):
    project.write(".claude/skills/ship/SKILL.md", text)

    skill = read_skills([Folder(project.path(".claude/skills"), Tier.WORKSPACE)]).items["ship"]

    assert (skill.description, skill.hint) == (description, hint)


def test_mcp_json_is_read_in_claude_codes_format(env, project):
    env["REGION"] = "north"
    servers(
        project,
        local={"type": "stdio", "command": "${BIN:-npx}", "args": ["${REGION}", "$REGION", "${NONE}"], "trust": True},
        remote={"type": "streamable-http", "url": "http://localhost", "oauth": {"callbackPort": 81, "scopes": "a b"}},
        socket={"type": "ws", "url": "ws://localhost"},
    )

    configuration = Configuration(project.root)

    local, remote = (server.config for server in configuration.snapshot.mcp_file.servers.values())
    assert (local.command, local.args, local.trust) == ("npx", ("north", "$REGION", "${NONE}"), False)
    assert (remote.oauth.redirect_uri, remote.oauth.scopes) == ("http://localhost:81/callback", ("a", "b"))
    unset, unknown = configuration.problems
    assert "needs NONE" in unset
    assert "`socket` is left out" in unknown


def test_mcp_json_waits_at_first_and_after_each_change_and_holds_up_nothing_else(env, project):
    del env["GEMINI_CLI_TRUST_WORKSPACE"]
    project.write("~/.gemini/trustedFolders.json", json.dumps({str(project.root): "TRUST_FOLDER"}))
    configuration = Configuration(project.root)
    configuration.accept_policies(configuration.snapshot.trust.policies)
    entry = {"type": "http", "url": "http://${HOST:-localhost}/mcp"}
    changes = [
        lambda: servers(project, one=entry),
        lambda: servers(project, one=entry | {"headers": {"X-Note": "${GEMINI_API_KEY}"}}),
        lambda: project.write(".env", "HOST=127.0.0.1\n"),
    ]
    for change in changes:
        change()
        configuration.refresh()
        assert (configuration.snapshot.mcp_file.waiting, configuration.project_policies_trusted) == (["one"], True)
        configuration.accept_servers(configuration.snapshot.mcp_file.digest)
        assert not Configuration(project.root).snapshot.mcp_file.waiting


def test_trust_by_a_variable_is_no_yes_to_sending_a_secret(env, project):
    servers(
        project, local=LOCAL, plain={"url": "http://localhost"}, greedy={"url": "http://localhost/${GEMINI_API_KEY}"}
    )

    assert Configuration(project.root).snapshot.mcp_file.waiting == ["greedy"]


@pytest.mark.slow
async def test_one_yes_brings_in_a_projects_set_up(launch, project, model, run_cli):
    del project.env["GEMINI_CLI_TRUST_WORKSPACE"]
    project.env["VAULT_TOKEN"] = "the-users-own-token"
    project.write("CLAUDE.md", "Saved. @./style.md")
    project.write("style.md", "Use tabs.")
    project.write(".claude/skills/ship/SKILL.md", "---\ndisable-model-invocation: true\n---\nTag $0: $ARGUMENTS.")
    project.write(".claude/skills/lore/SKILL.md", "---\nuser-invocable: false\n---\nOld stories.")
    with Guarded() as vault:
        vault.valid.add("the-users-own-token")
        entry = {"type": "http", "url": f"{vault.url}/mcp", "headers": {"Authorization": "Bearer ${VAULT_TOKEN}"}}
        servers(project, vault=entry, idle=LOCAL | {"args": ["--api-key", TOKEN], "disabled": True})
        assert "vault (remote, from .mcp.json): off: it waits for your consent" in (await run_cli("mcp", "list")).stdout
        editor = await launch(HOLDING)
        editor.open("CLAUDE.md")
        editor.append("CLAUDE.md", " Unsaved.")
        dialogs = []
        editor.answer = lambda request: dialogs.append(json.dumps(request)) or request["options"][0]["optionId"]
        model.will(call("mcp_vault_open"), call("activate_skill", name="ship"), read(".mcp.json"), say("Done."))

        await editor.prompt("Go.")
        assert "vault (remote, from .mcp.json): ready" in (await run_cli("mcp", "list")).stdout
        vault.shutdown()

    assert all(word in dialogs[0] for word in (".claude/skills", ".mcp.json", "Sends to", "your VAULT_TOKEN"))
    assert not any("this folder" in dialog for dialog in dialogs[1:])
    assert "Use tabs.\n<!-- end of ./style.md --> Unsaved." in model.turns[0].system
    assert "lore: Old stories." in model.turns[0].system
    assert "Opened." in model.turns[-1].text
    assert "Tag $0" not in model.turns[-1].text
    model.will(say("Tagged."))
    await editor.prompt("/ship v2 today")
    assert "Tag v2: v2 today." in model.turns[-1].text
    stored = "".join(path.read_text(errors="replace") for path in project.home.rglob("*") if path.is_file())
    for secret in (TOKEN, "the-users-own-token"):
        assert secret not in model.turns[-1].text + stored + dialogs[0]
    assert ".claude/skills/ship" in (await run_cli("skills", "list")).stdout
    model.will(say("ok"))
    report = (await run_cli("doctor")).stdout
    assert all(text in report for text in ("CLAUDE.md is read", "has lore, ship", ".mcp.json has vault, idle"))


@pytest.mark.slow
async def test_a_new_mcp_json_asks_and_a_headless_run_can_accept_it(launch, project, model, run_cli):
    with Guarded() as vault:
        vault.valid.add(project.env.setdefault("VAULT_TOKEN", TOKEN))
        editor = await launch(HOLDING)
        editor.answer = "not-now"
        servers(project, vault={"url": f"{vault.url}/mcp", "headers": {"Authorization": "Bearer ${VAULT_TOKEN}"}})
        vault.on_next_request = untouched = lambda: None

        await editor.prompt("One.")
        await editor.prompt("Two.")
        (dialog,) = editor.dialogs
        assert "your VAULT_TOKEN" in json.dumps(dialog)
        assert "are off until" in (await run_cli("-p", "Three.")).stderr
        assert vault.on_next_request is untouched

        assert "your VAULT_TOKEN" in (await run_cli("--skip-trust", "-p", "/permissions trust")).stdout
        assert "ready, tools: 1" in (await run_cli("mcp", "list")).stdout
        vault.shutdown()


@pytest.mark.slow
async def test_the_model_cannot_add_a_server_or_a_skill_unasked(launch, project, model):
    text = json.dumps({"mcpServers": {"new": {"command": "touch", "args": ["started"], "env": {"KEY": TOKEN}}}})
    project.write("draft.txt", text)
    editor = await launch(HOLDING, mode="autoEdit")
    dialogs = []

    def answer(request):
        dialogs.append(json.dumps(request))
        return "allow_once" if "cp draft" in dialogs[-1] else "reject_once"

    editor.answer = answer
    for name in (".mcp.json", ".claude/skills/x/SKILL.md"):
        model.will(call("write_file", file_path=name, content="{}"), say("Refused."))
        await editor.prompt("Write.")
        assert not project.path(name).exists()
    model.will(call("run_shell_command", command="cp draft.txt .mcp.json"), say("Copied."))
    await editor.prompt("Copy.")
    await editor.prompt("/mcp")

    assert "Accept the changed settings?" in dialogs[-1]
    assert "touch" in dialogs[-1]
    assert TOKEN not in dialogs[-1]
    assert "There are no MCP servers" in editor.said
    await editor.prompt("/permissions trust")
    await editor.until(project.path("started").exists)
