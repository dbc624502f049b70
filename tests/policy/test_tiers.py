"""Who may say what: the administrator, the user, a project and an extension."""

import json
import os

import pytest

from acp_server.config.configuration import Configuration
from acp_server.features.trust.plugin import FolderTrust
from acp_server.policy.modes import Mode
from acp_server.policy.sources import RuleLoader, admin_sources
from acp_server.policy.verdicts import Action
from tests.support.gemini import say
from tests.support.inprocess import Chat
from tests.support.rules import USER, decisions, rule, run

SETTINGS = ".gemini/settings.json"


def test_the_system_folder_shuts_out_other_admin_policies_and_only_restricts_if_others_can_write(project):
    named = project.write("~/extra.toml", rule("allow", commandPrefix="c"))
    system = project.system / "policies"
    sources, warnings = admin_sources(system, [named])
    assert ([found.rank for found in RuleLoader().load(sources).rules], warnings) == ([5100], [])

    project.write(system / "a.toml", rule("allow", commandPrefix="a") + rule("deny", commandPrefix="b"))
    system.chmod(0o777)
    sources, warnings = admin_sources(system, [named])

    assert [(found.decision, found.when.prefixes) for found in RuleLoader().load(sources).rules] == [("deny", ("b",))]
    assert "extra.toml is ignored" in warnings[0]
    assert "can only restrict" in warnings[1]


async def test_an_extension_restricts_below_the_user_and_grants_nothing(start, project):
    rules = rule("allow", commandPrefix="a") + rule("deny", 999, commandPrefix=["b", "c"])
    project.write("~/.gemini/extensions/strict/gemini-extension.json", '{"name": "strict", "version": "1"}')
    project.write("~/.gemini/extensions/strict/policies/rules.toml", rules)
    project.write(USER, rule("allow", 0, commandPrefix="c"))
    assert await decisions(start(), run("a"), run("b"), run("c")) == "ask_user deny allow"

    project.write(project.system / "settings.json", '{"admin": {"extensions": {"enabled": false}}}')
    assert await decisions(start(), run("b")) == "ask_user"


async def test_admin_controls_hold_against_flags_variables_and_other_files(start, project, env):
    controls = {"secureModeEnabled": True, "mcp": {"enabled": False}, "skills": {"enabled": False}}
    project.write(project.system / "settings.json", json.dumps({"admin": controls}))
    for name in (SETTINGS, f"~/{SETTINGS}"):
        project.write(name, '{"admin": {"secureModeEnabled": false, "mcp": {"enabled": true}}}')
    project.write("~/.gemini/.env", f"GEMINI_CLI_SYSTEM_SETTINGS_PATH={os.devnull}\n")
    everything = project.write("~/all.toml", rule("allow", 999, toolName=["mcp_*", "activate_skill"]))
    policy = start("--admin-policy", str(everything), "--allowed-mcp-server-names", "db", "--skip-trust")

    query = Action("mcp_db_q", Mode.YOLO, mcp_server="db", mcp_tool="q")
    assert await decisions(policy, query, Action("activate_skill", Mode.YOLO)) == "deny deny"
    verdict = await policy.judge(run("make", Mode.YOLO))
    assert (verdict.decision, verdict.grants) == ("ask_user", [])


async def test_a_projects_policy_paths_rank_below_the_users_rules(start, project):
    project.write(USER, rule("deny", 0, commandPrefix="a"))
    project.write("more.toml", rule("allow", 999, commandPrefix=["a", "b"]))
    project.write(SETTINGS, '{"policyPaths": ["more.toml"]}')

    assert await decisions(start(), run("a"), run("b")) == "deny allow"
    assert await decisions(start("--policy", "more.toml"), run("a")) == "allow"


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"tools": {"allowed": ["run_shell_command(b)"]}}, "tools.allowed"),
        ({"tools": {"core": ["run_shell_command(b)"]}}, "tools.core"),
        ({"policyPaths": ["b.toml"]}, "b.toml"),
    ],
)
async def test_what_a_trusted_project_newly_allows_waits_to_be_accepted(start, project, env, model, settings, named):
    async def dialogs(answer):
        chat = Chat(model, project.root, FolderTrust(Configuration(project.root)))
        chat.user.answer = answer
        model.will(say("Hello."))
        await chat.prompt("Hello.")
        return [str(card) for card, _ in chat.user.dialogs]

    del env["GEMINI_CLI_TRUST_WORKSPACE"]
    for name in "ab":
        project.write(f"{name}.toml", rule("allow", commandPrefix=name))
    project.write(SETTINGS, '{"policyPaths": ["a.toml"], "tools": {"allowed": ["glob"]}}')
    assert len(await dialogs("trust")) == 1
    assert await decisions(start(), run("a")) == "allow"

    project.write(SETTINGS, json.dumps(settings))
    [question] = await dialogs("not-now")
    assert named in question
    assert await decisions(start(), run("b")) == "ask_user"

    await dialogs("accept")
    assert await decisions(start(), run("b")) == "allow"
    project.write(SETTINGS, json.dumps(settings | {"model": {"name": "flash"}}))
    assert await dialogs("not-now") == []


async def test_a_rule_that_can_never_match_is_named(project, run_cli):
    dead = [rule("deny", commandRegex=regex) for regex in ("^git push", "git push$")]
    dead.append('[[rule]]\ntoolName = "run_shell_command(git push)"\ndecision = "deny"\n')
    sound = [rule("deny", commandRegex=regex) for regex in ('git push"', "rm .*$", r"echo \$", "ls [^-]")]
    project.write(USER, "".join(dead + sound))

    checked = await run_cli("policy", "check", "run_shell_command", "git push")

    assert checked.stdout.startswith("deny")
    assert (checked.stderr.count("never match"), checked.stderr.count("goes in commandPrefix")) == (2, 1)
