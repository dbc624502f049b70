import signal

import pytest

from acp_server.demo.story import Evidence, judge
from tests.support.gemini import fail, read, replace, say, shell, write
from tests.support.project import API_KEY, MODEL, without_access
from tests.support.waiting import until

TODO = "    # TODO: take 25% off orders of 10 or more\n"
DO_THE_TODO = (read("shop.py"), replace("shop.py", TODO, "    amount -= 3\n"))


def claims_held(output):
    return output.count("✓")


def leftovers(project):
    return list((project.scratch / "tmp").glob("*demo*"))


@pytest.mark.slow
async def test_with_no_account_the_script_plays_and_says_so(project, run_cli):
    without_access(project.env)
    project.env["PATH"] = "/usr/bin:/bin"

    result = await run_cli("demo")

    assert (result.returncode, result.stderr) == (0, "")
    assert "scripted" in result.stdout
    assert "To pay: 9.0" in result.stdout
    assert "now costs 9" in result.stdout
    final_buffer = result.stdout.partition("shop.py now:")[2]
    assert "amount *= 0.75" in final_buffer
    assert 'print("Come again!")' in final_buffer
    assert claims_held(result.stdout) == 4
    assert "\x1b" not in result.stdout
    assert not leftovers(project)
    assert not list(project.root.iterdir())


@pytest.mark.slow
async def test_with_no_terminal_a_real_model_gets_nothing_but_the_one_file(project, model, run_cli):
    project.env["PYTHONIOENCODING"] = "ascii"
    model.will(*DO_THE_TODO, write("other.py", "pass\n"), shell(f"touch {project.path('ran')}"), say("Oh.\x1b[2J"))

    result = await run_cli("demo", stdin="y\n")

    assert result.returncode == 0
    assert MODEL in result.stdout
    assert TODO.strip() in str(model.turns[1].results)
    assert result.stdout.count("Declined") == 2
    assert not project.path("ran").exists()
    assert result.stdout.count("\nok ") == 3
    assert "\x1b" not in result.stdout


@pytest.mark.slow
async def test_the_person_decides_on_a_real_models_commands_and_may_press_ctrl_c(project, model, on_a_terminal):
    project.env["GEMINI_SANDBOX"] = "false"  # the marks must outlast the demo's own folder
    model.will(*(shell(f"touch {project.path(name)}") for name in ("allowed", "declined", "interrupted")))
    terminal = await on_a_terminal("demo")

    await terminal.answer("[y/N]", "y")
    await terminal.answer("[y/N]", "")
    await until(lambda: terminal.text.count("[y/N]") == 3)
    terminal.process.send_signal(signal.SIGINT)

    assert await terminal.exit_code() != 0
    assert [path.name for path in project.root.iterdir()] == ["allowed"]
    assert f"touch {project.path('declined')}" in terminal.text
    assert "Traceback" not in terminal.text
    assert not leftovers(project)


@pytest.mark.slow
async def test_a_refused_key_points_to_the_script(model, run_cli):
    model.will(fail(400, "INVALID_ARGUMENT", f"API key {API_KEY} not valid."))

    result = await run_cli("demo")

    assert result.returncode == 1
    assert "credentials" in result.stdout
    assert "--scripted" in result.stdout
    assert API_KEY not in result.stdout + result.stderr


def test_a_claim_holds_only_on_evidence():
    assert list(judge(Evidence()).values()) == [False] * 4

    typing_removed = Evidence(True, written_texts=['print("Come again!")', ""], command_declined=True)
    assert list(judge(typing_removed).values()) == [True, True, False]
