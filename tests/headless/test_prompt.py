from tests.support.gemini import fail, read, say, shell


async def test_a_prompt_is_answered_recorded_and_replayed(run_cli, project, model):
    project.write("a.txt", "alpha\n")
    model.will(read("a.txt"), shell("touch unasked"), say("It says ", "alpha."))

    live = await run_cli("-p", "What does it say?", "-m", "pro", "--record-responses", "turn.responses")

    assert (live.returncode, live.stdout) == (0, "It says alpha.\n")
    assert model.turns[0].model == "gemini-3.1-pro-preview"
    assert not project.path("unasked").exists()

    del project.env["GEMINI_API_KEY"], project.env["GOOGLE_GEMINI_BASE_URL"]
    replayed = await run_cli("-p", "Again.", "--fake-responses", "turn.responses")
    assert (replayed.returncode, replayed.stdout) == (0, live.stdout)


async def test_a_refused_key_is_a_sentence_with_the_way_out(run_cli, model):
    model.will(fail(400, "INVALID_ARGUMENT", "API key not valid."))

    done = await run_cli("-p", "Hello.")

    assert done.returncode != 0
    assert "API key not valid" in done.stderr
    assert "acp-server auth" in done.stderr
    assert "Traceback" not in done.stderr
