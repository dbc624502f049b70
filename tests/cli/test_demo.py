import signal

import pytest

from tests.support.gemini import fail, held, read, replace, say, shell, write
from tests.support.project import API_KEY, MODEL
from tests.support.waiting import until

TODO = "    # TODO: take 25% off orders of 10 or more\n"
DO_THE_TODO = (read("shop.py"), replace("shop.py", TODO, "    amount -= 3\n"))


def claims_held(output):
    return output.count("✓")


def leftovers(project):
    return list((project.scratch / "tmp").glob("*demo*"))


async def test_with_no_account_the_script_plays_and_says_so(project, run_cli):
    del project.env["GEMINI_API_KEY"], project.env["GOOGLE_GEMINI_BASE_URL"]
    project.env["PATH"] = "/usr/bin:/bin"

    result = await run_cli("demo")

    assert (result.returncode, result.stderr) == (0, "")
    assert "scripted" in result.stdout
    assert "To pay: 9.0" in result.stdout
    final_buffer = result.stdout.partition("shop.py now:")[2]
    assert "amount *= 0.75" in final_buffer
    assert 'print("Come again!")' in final_buffer
    assert claims_held(result.stdout) == 4
    assert "\x1b" not in result.stdout
    assert not leftovers(project)
    assert not list(project.root.iterdir())


async def test_the_script_can_be_chosen_and_plays_on_an_ascii_terminal(project, model, run_cli):
    project.env["PYTHONIOENCODING"] = "ascii"

    result = await run_cli("demo", "--scripted")

    assert result.returncode == 0
    assert not model.requests


async def test_a_real_model_sees_the_unsaved_line_but_runs_nothing_without_a_terminal(project, model, run_cli):
    model.will(*DO_THE_TODO, shell(f"touch {project.path('ran')}"), say("I could not run it."))

    result = await run_cli("demo", stdin="y\n")

    assert result.returncode == 0
    assert MODEL in result.stdout
    assert TODO.strip() in str(model.turns[1].results)
    assert "no terminal" in result.stdout
    assert not project.path("ran").exists()
    assert claims_held(result.stdout) == 3


@pytest.mark.parametrize(("answer", "runs"), [("y\n", True), ("\n", False)])
async def test_the_person_decides_on_a_real_models_command(project, model, on_a_terminal, answer, runs):
    model.will(*DO_THE_TODO, shell(f"python shop.py; touch {project.path('ran')}"))
    terminal = await on_a_terminal("demo")

    await until(lambda: "[y/N]" in terminal.text)
    assert str(project.path("ran")) in terminal.text
    terminal.type(answer)

    assert await terminal.exit_code() == 0
    assert project.path("ran").exists() == runs
    assert claims_held(terminal.text) == (4 if runs else 3)


async def test_a_real_model_writes_no_other_file_unasked(model, run_cli):
    model.will(*DO_THE_TODO, write("other.py", "pass\n"), read("other.py"))

    result = await run_cli("demo")

    assert "Declined" in result.stdout
    assert "pass" not in str(model.result)


async def test_a_model_that_only_says_it_is_done_fails_the_demo(model, run_cli):
    model.will(say("All done!\x1b[2J"))

    result = await run_cli("demo")

    assert result.returncode == 1
    assert (claims_held(result.stdout), result.stdout.count("FAILED")) == (0, 4)
    assert "\x1b" not in result.stdout


async def test_a_model_that_removes_the_typing_fails_the_demo(model, run_cli):
    model.will(*DO_THE_TODO, read("shop.py"), replace("shop.py", 'print("Come again!")\n', ""))

    result = await run_cli("demo")

    assert result.returncode == 1
    assert "FAILED: What you typed" in result.stdout


async def test_a_refused_key_points_to_the_script(model, run_cli):
    model.will(fail(400, "INVALID_ARGUMENT", f"API key {API_KEY} not valid."))

    result = await run_cli("demo")

    assert result.returncode == 1
    assert "credentials" in result.stdout
    assert "--scripted" in result.stdout
    assert API_KEY not in result.stdout + result.stderr


@pytest.mark.parametrize("moment", ["stream", "question"])
async def test_ctrl_c_ends_the_demo_and_leaves_nothing(project, model, on_a_terminal, moment):
    reply = held(say("Let me see")) if moment == "stream" else shell("python shop.py")
    model.will(reply)
    terminal = await on_a_terminal("demo")
    await until(lambda: reply.waiting if moment == "stream" else "[y/N]" in terminal.text)

    terminal.process.send_signal(signal.SIGINT)

    assert await terminal.exit_code() != 0
    assert "Traceback" not in terminal.text
    assert not leftovers(project)
    await until(lambda: moment == "question" or reply.abandoned)
