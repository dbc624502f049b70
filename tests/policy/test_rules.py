import pytest

from acp_server.policy.modes import Mode
from acp_server.policy.patterns import stable_json
from acp_server.policy.verdicts import Action
from tests.support.gemini import say, shell, write
from tests.support.rules import TEAM, USER, decisions, rule, run


def test_arguments_are_written_as_gemini_cli_writes_them():
    assert stable_json({"b": {"y": 1.0, "x": "é"}, "a": True}) == '{\0"a":true\0,\0"b":{"x":"é","y":1}\0}'.encode()


async def test_each_command_needs_its_own_rule_and_a_denial_sees_through_wrappers(start, project):
    project.write(USER, rule("allow", commandPrefix=["git log", "echo"]) + rule("deny", commandRegex="rm -rf"))
    policy = start()
    for expected, lines in {
        "allow": ["git log -1 | echo", "echo 2>/dev/null"],
        "ask_user": ["git logout", "echo; make", "echo > f", "echo $(echo)", "A=1 echo"],
        "deny": ["echo; rm -rf x", "env /bin/rm '-rf' x", "bash -c 'rm -rf x'"],
    }.items():
        for line in lines:
            assert await decisions(policy, run(line)) == expected, line
    assert await decisions(policy, run("echo > f", Mode.YOLO), run("env rm -rf x", Mode.YOLO)) == "allow deny"


async def test_an_untrusted_folder_can_only_restrict(start, project, env):
    del env["GEMINI_CLI_TRUST_WORKSPACE"]
    verdicts = {"a": "allow", "b": "deny", "c": "ask_user"}
    project.write(TEAM, "".join(rule(decision, commandPrefix=name) for name, decision in verdicts.items()))
    assert await decisions(start(), run("a"), run("b"), run("c", Mode.PLAN)) == "ask_user deny deny"


async def test_paths_are_judged_by_where_they_lead(start, project):
    def edit(name, mode=Mode.AUTO_EDIT):
        return Action("write_file", mode, {"file_path": name}, [project.path(name)])

    project.path("out").symlink_to(project.home)
    project.path("alias").symlink_to(project.path("key.pem"))
    project.write(USER, rule("deny", toolName="read_file", argsPattern=r"\.pem"))
    policy = start()
    assert await decisions(policy, edit("a"), edit("out/a"), edit(".Git/config")) == "allow ask_user ask_user"
    assert await decisions(policy, edit(".gemini/plans/a.md"), edit(".gemini/plans/a.toml")) == "allow ask_user"
    plans = [edit(name, Mode.PLAN) for name in ("~/s/plans/a.md", "~/s/plans/a.sh", "a.md")]
    assert await decisions(policy, *plans) == "allow deny deny"
    many = Action("read_many_files", Mode.DEFAULT, {"include": ["*"]}, [project.path("alias")], only_looks=True)
    assert await decisions(policy, many) == "deny"


async def test_a_saved_approval_keeps_its_scope_after_a_restart(start, project):
    project.write(TEAM, rule("deny", commandPrefix="mkdir secret"))
    policy = start()
    for line in ("mkdir a", "python a.py > log"):
        (await policy.judge(run(line, Mode.AUTO_EDIT))).grants[1].give()
    later = [run(line, Mode.AUTO_EDIT) for line in ("mkdir b", "python a.py > log", "python b.py", "mkdir secret")]
    assert await decisions(start(), *later, run("mkdir b")) == "allow allow ask_user deny ask_user"

    project.write(project.system / "settings.json", '{"security": {"disableAlwaysAllow": true}}')
    verdict = await start().judge(later[0])
    assert (verdict.decision, verdict.grants) == ("ask_user", [])


async def test_servers_are_told_apart_and_the_admins_list_beats_every_rule(start, project):
    calls = [Action(f"mcp_{name}_q", Mode.DEFAULT, mcp_server=name, mcp_tool="q") for name in ("my", "my_db")]
    project.write(USER, rule("allow", toolName="mcp_my_*"))
    assert await decisions(start(), *calls) == "allow ask_user"
    project.write(project.system / "settings.json", '{"admin": {"mcp": {"config": {"my_db": {}}}}}')
    assert await decisions(start("--admin-policy", str(project.path(USER))), *calls) == "deny ask_user"


def test_tools_that_could_never_run_are_hidden(start, project):
    project.write("~/.gemini/settings.json", '{"tools": {"core": ["ShellTool(ls)", "search_file_content"]}}')
    policy = start()
    names = ("run_shell_command", "grep_search", "glob")
    assert [policy.hides(Action(name, Mode.DEFAULT)) for name in names] == [False, False, True]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
async def test_a_file_reads_the_same_however_it_was_saved(start, project, encoding):
    project.write(USER, rule("deny", commandPrefix="é").replace("\n", "\r\n").encode(encoding))
    assert await decisions(start(), run("é")) == "deny"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[[rule]\n", "line 1"),
        ("\n" + rule("deny", 1200, toolName="glob"), "line 2: priority: 1200 is out of range"),
        (rule("allow", toolName="*", commandPrefx="ls"), "did you mean commandPrefix?"),
        (rule("deny", commandRegex="(?=a)"), "not valid RE2"),
    ],
)
async def test_a_broken_file_makes_every_change_ask(start, project, text, cause):
    project.write(USER, text)
    verdict = await start().judge(run("ls", Mode.YOLO))
    assert (verdict.decision, verdict.grants) == ("ask_user", [])
    assert cause in verdict.reason


async def test_rules_and_folders_change_during_a_conversation(launch, project, model):
    project.write(USER, rule("deny", commandPrefix="touch", denyMessage="Not here") + rule("deny", toolName="globb"))
    editor = await launch(mode="autoEdit")
    await editor.prompt("/policies")
    assert "4.100" in editor.said
    assert "Did you mean glob?" in editor.said

    project.write(USER, "[[rule")
    model.will(shell("touch a"), say("No."))
    await editor.prompt("Touch it.")
    assert "not valid TOML" in editor.said
    assert "Not here" in model.results[-1]

    project.path(USER).unlink()
    note = project.write("~/notes/old.txt", "").with_name("new.txt")
    await editor.prompt("/directory add ~/notes")
    model.will(write(str(note), "x"), say("Done."))
    await editor.prompt("Take a note.")
    assert not editor.dialogs
    assert editor.text(note) == "x"
