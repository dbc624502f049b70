"""Commands, hooks and MCP servers on Windows, with a real PowerShell."""

import json
import os
import shutil
import sys
from pathlib import Path

import psutil
import pytest

from tests.support import mcp_server
from tests.support.editor import BARE
from tests.support.gemini import call, say, shell
from tests.support.hooks import group, set_hooks
from tests.support.requirements import requires
from tests.support.rules import USER, rule
from tests.support.waiting import until

PYTHON = f"& '{sys.executable}'"
# Leaves the id of a grandchild, whose parent has gone, in the file that its argument names.
LINGERING = """
import os, subprocess, sys, time
if len(sys.argv) == 2:
    subprocess.Popen([sys.executable, *sys.argv, "grandchild"])
else:
    with open(sys.argv[1], "w") as file:
        file.write(str(os.getpid()))
    time.sleep(120)
"""


@pytest.fixture(autouse=True)
def pwsh():
    requires("pwsh")


async def process_in(path):
    return psutil.Process(int(await until(lambda: path.exists() and path.read_text())))


async def test_a_command_keeps_its_quotes_letters_and_exit_code(launch, model, project):
    for name in ("pwsh.exe", "powershell.exe", "git.exe", "rg.exe"):
        shutil.copy(Path(os.environ["SYSTEMROOT"], "System32", "hostname.exe"), project.path(name))
    project.env["PATH"] = os.pathsep.join([".", project.env["PATH"]])
    editor = await launch(mode="yolo")
    editor.append("Src/App.py", "typed = 4\n")
    model.will(
        call("grep_search", pattern="buy"),
        shell("""echo 'say "чай" \\' && echo "it's `"$(1+1)`""\nGet-Location # the end""", dir_path=r"src\my notes"),
        shell(f"""Get-Item README.md | select Name, Length; {PYTHON} -c "print('☕'); raise SystemExit(7)" """),
        shell("Get-Item missing.txt"),
        shell("echo 'чай"),
        say("Done."),
    )

    await editor.prompt("Run them")

    found, quoted, program, cmdlet, unparsed = results = [turn.results[0] for turn in model.turns[1:]]
    assert "Shell: PowerShell 7" in model.turns[0].system
    assert "to do.txt" in found
    assert """say "чай" \\\nit's "2"\n""" in quoted
    assert r"My Projéct\Src\my notes" in quoted
    assert "README.md" in program
    assert "☕" in program
    assert "code 7" in program.replace(":", "")
    assert "Cannot find path" in cmdlet
    assert "code 1" in cmdlet.replace(":", "")
    assert "missing the terminator" in unparsed
    assert not [result for result in results if "CLIXML" in result or "\x1b" in result]


async def test_rules_judge_each_command_of_a_line(launch, model, project):
    allowed = rule("allow", toolName="run_shell_command", commandPrefix=["echo", "Select-String"])
    project.write(USER, allowed + rule("deny", toolName="run_shell_command", commandPrefix="Remove-Item"))
    editor = await launch(BARE)
    model.will(shell("echo one two | Select-String tw; echo three"), shell("echo one; DEL README.md"), say("Done."))

    await editor.prompt("Run them")

    assert "three" in model.turns[1].results[0]
    assert editor.dialogs == []
    assert project.path("README.md").exists()


async def test_a_cancel_and_a_kill_end_whole_trees(launch, model, project):
    project.write("linger.py", LINGERING)
    set_hooks(project, BeforeAgent=[group(f"{PYTHON} linger.py hook.pid")])
    editor = await launch(BARE, mode="yolo")
    model.will(
        shell(f"{PYTHON} linger.py job.pid; sleep 120", is_background=True),
        shell(f"{PYTHON} linger.py command.pid; sleep 120"),
    )
    turn = editor.start_prompt("Run them")
    hook, job, command = [await process_in(project.path(f"{name}.pid")) for name in ("hook", "job", "command")]

    editor.cancel()
    await turn
    await until(lambda: not command.is_running())
    assert hook.is_running()
    assert job.is_running()

    await editor.kill()
    await until(lambda: not hook.is_running() and not job.is_running())


async def test_a_hook_reads_the_call_and_blocks_it_by_its_exit_code(launch, model, project):
    project.write("check.py", "import json, sys\nprint(json.load(sys.stdin)['tool_input'], file=sys.stderr)\nexit(2)")
    project.write("check.cmd", f'@"{sys.executable}" %1\r\n')
    set_hooks(project, BeforeTool=[group("$GEMINI_PROJECT_DIR/check.cmd ${GEMINI_PROJECT_DIR}/check.py")])
    editor = await launch(BARE)
    model.will(call("glob", pattern="чай"), say("Done."))

    await editor.prompt("Look")

    assert "{'pattern': 'чай'}" in model.result


async def test_an_mcp_server_starts_by_a_batch_file_and_not_the_projects(launch, model, project):
    """As `npx` does, which also has a script for sh beside it, and names `node` without a path."""
    project.write("~/node js/npx", "#!/bin/sh\n")
    project.write("~/node js/npx.cmd", '@python "%~dp0serve.py" %*\r\n')
    serving = (
        f"import json, runpy, sys\njson.dump(sys.argv[1:], open('args', 'w'))\nrunpy.run_path({mcp_server.__file__!r}"
    )
    project.write("~/node js/serve.py", serving + ", run_name='__main__')")
    project.write("npx.cmd", "@echo wrong > wrong\r\n")
    project.env["PATH"] = os.pathsep.join([str(project.path("~/node js")), project.env["PATH"]])
    args = ["a=1&b=2", "two words", "C:\\a b\\"]
    editor = await launch(BARE, session=False)
    await editor.new_session(mcp_servers=[{"name": "test", "command": "npx", "args": args, "env": []}])
    model.will(call("mcp_test_shout", text="чай"), say("Done."))
    server = await process_in(project.path("pid"))

    await editor.prompt("Shout")

    assert "ЧАЙ" in model.result
    assert json.loads(project.path("args").read_text()) == args
    assert not project.path("wrong").exists()
    await editor.kill()
    await until(lambda: not server.is_running())
