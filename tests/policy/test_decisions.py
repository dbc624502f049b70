"""What rules do to calls, searches and dialogs, and how `policy check` explains it."""

import argparse
import contextlib

import pytest

from acp_server.cli import policy as command
from acp_server.features.files.read_many import READ_MANY_FILES
from acp_server.features.files.search import GREP_SEARCH
from acp_server.policy.modes import Mode
from acp_server.policy.verdicts import Action
from tests.support.gemini import call, say, together
from tests.support.inprocess import Chat
from tests.support.rules import USER, decisions, rule, run


@pytest.mark.parametrize(
    "line",
    [
        "rm x # " + "-" * 100_000,
        "a;" * 5_000 + "rm x",
        "env " * 20 + "rm x",
        "( " * 70 + "sh -c 'rm x'" + " )" * 70,
    ],
    ids=["long", "many commands", "many wrappers", "deep"],
)
async def test_a_line_past_the_limits_does_not_slip_past_a_rule_in_yolo(start, project, line):
    assert await decisions(start(), run(line, Mode.YOLO), run(line)) == "allow ask_user"
    for decision in ("ask_user", "deny"):
        project.write(USER, rule(decision, commandPrefix="rm x"))
        verdict = await start().judge(run(line, Mode.YOLO))
        assert (verdict.decision, "cannot be checked" in verdict.reason) == (decision, True)


async def test_reading_a_folder_shows_nothing_of_a_denied_file(start, project, model):
    project.write(USER, rule("deny", toolName="read_file", argsPattern=r'"file_path":"keys/'))
    project.write("keys/a.txt", "token = hunter2\n")
    project.write("main.py", "token = load()\n")
    chat = Chat(model, project.root, tools=[GREP_SEARCH, READ_MANY_FILES], policy=start())
    model.will(together(call("grep_search", pattern="token"), call("read_many_files", include=["."])), say("Seen."))

    await chat.prompt("Find the token.")

    assert "1 match in 1 file" in model.results[0]
    assert "load()" in model.results[0]
    assert "Denied" in model.results[1]
    assert "hunter2" not in model.turns[-1].text


async def test_a_checker_has_a_say_on_the_calls_that_its_table_matches(start, project):
    project.write(
        USER, '[[safety_checker]]\ncommandPrefix = "git push"\nchecker = { type = "external", name = "review" }\n'
    )
    consulted = []
    policy = start(checkers=lambda specs: consulted.append([spec.name for spec in specs]) or [])

    await decisions(policy, run("git log"), run("a && env git push", Mode.YOLO), run("a;" * 9_000, Mode.YOLO))

    assert consulted == [[], ["review"], ["review"]]


async def test_allowed_path_can_be_turned_on_for_a_servers_tool(start, project):
    table = '[[safety_checker]]\nmcpName = "db"\nchecker = { type = "in-process", name = "allowed-path" }\n'
    project.write(USER, table)
    dumps = [Action("mcp_db_dump", Mode.YOLO, {"path": to}, mcp_server="db", mcp_tool="dump") for to in ("a", "../a")]

    assert await decisions(start(), *dumps) == "allow ask_user"


def test_with_nobody_to_ask_tools_that_would_always_ask_are_hidden(start):
    tools = [Action(name, Mode.DEFAULT) for name in ("read_file", "replace", "run_shell_command")]

    assert [start().hides(tool) for tool in tools] == [False, False, False]
    assert [start(interactive=False).hides(tool) for tool in tools] == [False, True, False]  # `ls` would run
    assert not start("--allowed-tools", "replace", interactive=False).hides(tools[1])


async def test_a_dialog_names_tools_in_the_users_words(start):
    actions = [Action("replace", Mode.DEFAULT), Action("mcp_db_q", Mode.DEFAULT, mcp_server="db", mcp_tool="q")]
    scopes = [(await start().judge(action)).grants[0].scope for action in actions]

    assert scopes == ["edits", "q of db"]


async def test_the_spellings_of_gemini_clis_manual_load(start, project):
    project.write(USER, '[[rules]]\nsubagent = "pusher"\naction = "allow"\ncommandPrefix = "git push"\n')
    pushed = Action("run_shell_command", Mode.DEFAULT, {"command": "git push"}, subagent="pusher")

    assert await decisions(start(), pushed, run("git push")) == "allow ask_user"


def test_policy_check_names_the_winner_and_the_losers(project, env, capsys):
    def check(*words):
        parser = argparse.ArgumentParser()
        command.add_arguments(parser)
        with contextlib.chdir(project.root):
            return command.run(parser.parse_args(["check", *words])), *capsys.readouterr()

    path = project.write(USER, rule("allow", 1, commandPrefix="git") + rule("deny", 2, commandPrefix="git push"))
    status, out, _ = check("run_shell_command", "git push")
    assert (status, out.split()[0]) == (0, "deny")
    assert all(part in out for part in ("wins  4.002", f"{path}, line 5", "beats 4.001", "beats 1.010"))
    assert check("write_file", "a", "--non-interactive")[1].startswith("deny\nIt would ask")
    assert "Did you mean glob?" in check("globb")[2]

    project.write(USER, "[[rule")
    status, _, errors = check("glob")
    assert (status, "not valid TOML" in errors) == (1, True)
