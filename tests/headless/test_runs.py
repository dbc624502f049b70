import contextlib
import json
import os
import subprocess

import pytest

from acp_server.conversations.store import Store
from acp_server.headless.piped import MAX_PIPED_BYTES, read_piped
from tests.support.chat_server import OllamaServer
from tests.support.gemini import dropped, fail, finish, read, say, shell, together, write
from tests.support.project import without_access


async def test_a_stream_has_every_call_of_a_reply_before_their_results(headless, project, model):
    project.write("a.txt", "alpha\n")
    model.will(together(say("Looking."), shell("touch unasked"), read("a.txt")), say("It says ", "alpha."))

    ran = await headless("Read", "-o", "stream-json", "it.", stdin="Piped\r\nwörds.".encode("utf-16"))

    init, asked, _, touch, look, denied, seen, *said, result = ran.events
    assert (ran.code, init["type"], asked["content"]) == (0, "init", "Piped\nwörds.\n\nRead it.")
    assert asked["content"] in model.turns[0].text
    assert (denied["tool_id"], denied["status"]) == (touch["tool_id"], "error")
    assert (seen["tool_id"], seen["output"]) == (look["tool_id"], "alpha\n")
    assert look["parameters"] == {"file_path": "a.txt"}
    assert [event["content"] for event in said] == ["It says ", "alpha."]
    assert (result["status"], result["stats"]["tool_calls"]) == ("success", 2)
    assert not project.path("unasked").exists()


async def test_a_report_has_the_last_whole_reply_and_what_was_used(headless, project, model):
    project.write("~/.gemini/settings.json", '{"output": {"format": "JSON"}}')
    model.will(together(say("Writing."), write("new.txt", "1\n2\n")), dropped(say("Wri")), say("Written."))

    report = (await headless("-p", "Write.", "--approval-mode", "auto_edit")).report

    assert (list(report), report["response"]) == (["session_id", "response", "stats"], "Written.")
    [used] = report["stats"]["models"].values()
    assert (used["api"]["totalRequests"], used["api"]["totalErrors"]) == (3, 1)
    assert used["tokens"]["total"] == used["roles"]["main"]["tokens"]["total"] > 0
    assert report["stats"]["tools"]["byName"]["write_file"]["success"] == 1
    assert report["stats"]["files"] == {"totalLinesAdded": 2, "totalLinesRemoved": 0}


async def test_control_codes_are_stripped_unless_asked_for_and_a_terminal_sees_progress(headless, project, model):
    project.write("a.txt", "alpha\n")
    model.will(read("a.txt"), *[say("\x1b[3", "1mRed\x1b]0;title\x07.")] * 2)

    safe = await headless("Go.", watched=True)
    raw = await headless("Go.", "--raw-output", "--include-directories", ".,gone")

    assert (safe.out, safe.err) == ("Red.\n", "> Read a.txt\n")
    assert raw.out == "\x1b[31mRed\x1b]0;title\x07.\n"
    assert "--accept-raw-output-risk" in raw.err
    assert raw.err.count("not a folder") == raw.err.count("names gone,") == 1


async def test_a_command_takes_piped_text_but_piped_text_is_no_command(headless, project, model):
    project.write("~/.gemini/commands/review.toml", 'prompt = "Review for {{args}}."')
    model.will(say("Fine."), say("Fine."))

    await headless("/review bugs", stdin=b"the diff")
    await headless("Explain.", stdin=b"/review this")

    assert "Review for bugs." in model.turns[0].text
    assert "the diff" in model.turns[0].text
    assert "/review this\n\nExplain." in model.turns[1].text


@pytest.mark.parametrize(
    ("words", "settings", "reply", "code", "message"),
    [
        (["Go."], {}, fail(400, "INVALID_ARGUMENT", "Bad."), 1, "400: Bad"),
        (["Go."], {}, finish("SAFETY", say("No")), 1, "refused"),
        (["Go."], {}, fail(400, "INVALID_ARGUMENT", "API key not valid."), 41, "acp-server auth"),
        (["Go."], {"security": {"auth": {"enforcedType": "other"}}}, None, 41, "enforcedType"),
        (["-p", " "], {}, None, 42, "prompt is empty"),
        (["Go.", "-r", "7"], {}, None, 42, "--list-sessions"),
        (["Go.", "--session-id", "../up"], {}, None, 42, "cannot be an id"),
        (["Go.", "--session-file", "missing.json"], {}, None, 42, "no such file"),
        (["Go.", "-w", "two words"], {}, None, 42, "cannot name a worktree"),
        (["Go.", "-w"], {}, None, 42, "not a git repository"),
        (["Go."], "{oops", None, 52, "not valid JSON"),
        (["Go.", "-y"], {"security": {"disableYoloMode": True}}, None, 52, "disableYoloMode"),
        (["Go."], {"model": {"maxSessionTurns": 1}}, read("a.txt"), 53, "maxSessionTurns"),
    ],
)
async def test_a_failure_has_its_exit_code_and_is_json(headless, project, model, words, settings, reply, code, message):
    project.write("~/.gemini/settings.json", settings if isinstance(settings, str) else json.dumps(settings))
    model.will(*filter(None, [reply]))

    ran = await headless("-o", "json", *words)

    assert ran.code == code
    assert message in ran.report["error"]["message"]
    assert ran.err.count(message) == 1


@pytest.mark.parametrize(
    ("data", "message"), [(b"x" * (MAX_PIPED_BYTES + 1), "8 MB"), (b"\x89PNG\0", "not text")], ids=["large", "binary"]
)
async def test_unusable_piped_input_is_refused_with_a_result(headless, model, data, message):
    ran = await headless("Go.", "-o", "stream-json", stdin=data)

    [result] = ran.events
    assert (ran.code, result["status"], model.requests) == (42, "error", [])
    assert message in result["error"]["message"]


async def test_an_open_stdin_that_says_nothing_is_given_up():
    reading, writing = os.pipe()

    assert await read_piped(reading, patience=0.01) is None

    os.close(writing)


async def test_conversations_are_named_listed_resumed_copied_and_deleted(headless, project, model):
    model.will(*[say("Noted.")] * 5)
    assert "a new one starts" in (await headless("-r", "-p", "Plums.")).err
    await headless("--session-id", "pears", "Pears.", "--approval-mode", "auto_edit")
    assert (await headless("--session-id", "pears", "Again.")).code == 42

    _, first, second = (await headless("--list-sessions")).out.splitlines()
    assert (first.split()[0], second.split()[0], second.split()[-1]) == ("1.", "2.", "[pears]")
    await headless("--session-id", "aside", "-p", "/stats")
    assert "[aside]" in (await headless("--list-sessions")).out
    assert (await headless("-r", "latest", "More.", "-o", "json")).report["session_id"] == "pears"
    assert "Going on from `Pears.`" in (await headless("-r", "aside", "-p", "/resume latest")).out
    await headless("--delete-session", "aside")
    await headless("-r", "1", "More.")
    assert "Plums." in model.turns[-1].text

    model.forget_script()
    model.will(write("unasked.txt", "x"), say("No."))
    copy = await headless("--session-file", str(Store().path("pears")), "Write.", "-o", "json")
    assert copy.report["session_id"] != "pears"
    assert "Pears." in model.turns[-1].text
    assert not project.path("unasked.txt").exists()

    assert (await headless("--delete-session", "pears")).code == 0
    assert "[pears]" not in (await headless("--list-sessions")).out


async def test_a_session_file_may_be_gemini_clis(headless, project, model):
    messages = [{"id": "1", "type": "user", "content": "Quinces."}, {"id": "2", "type": "gemini", "content": "Yes."}]
    file = project.write("chat.json", json.dumps({"sessionId": "s", "messages": messages}, indent=2))
    model.will(say("Still."))

    assert (await headless("--session-file", str(file), "Go on.")).out == "Still.\n"
    assert "Quinces." in model.turns[0].text


async def test_a_worktree_takes_the_edits_and_is_used_again(headless, project, model):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for words in (["init", "-q"], [*identity, "commit", "-q", "--allow-empty", "-m", "Start"]):
        subprocess.run(["git", *words], cwd=project.root, check=True)
    model.will(write("new.txt", "fresh\n"), say("Done."), read("new.txt"), say("Read."))

    first = await headless("-w", "fix", "-y", "Write.")
    await headless("-w", "fix", "-r", "latest", "Read.")

    assert str(project.path(".gemini/worktrees/fix")) in first.err
    assert not project.path("new.txt").exists()
    assert "fresh" in model.result
    assert "Write." in model.turns[-1].text


async def test_models_are_listed(headless, project, env):
    async def listed():
        return [line.split()[0] for line in (await headless("--list-models")).out.splitlines()]

    assert (await listed())[:4] == ["auto", "pro", "flash", "flash-lite"]
    assert "gemini-4-argon" in await listed()

    without_access(env)
    box = {"baseUrl": "http://127.0.0.1/v1", "models": ["tiny:1b"]}
    project.write("~/.gemini/settings.json", json.dumps({"acpServer": {"providers": {"box": box}}}))
    assert await listed() == ["auto", "box/tiny:1b"]


async def test_the_list_of_models_has_those_that_ollama_has_installed(headless, env):
    with contextlib.closing(OllamaServer(window=8192)) as ollama:
        env["OLLAMA_HOST"] = ollama.url.removesuffix("/v1")
        up = await headless("--list-models")
    down = await headless("--list-models")

    assert [line.split()[0] for line in up.out.splitlines()][-2:] == ["ollama/tiny", "ollama/qwen3:8b"]
    assert down.out.startswith("auto")
    assert "ollama/" not in down.out


async def test_the_list_of_models_says_why_one_may_be_missing(headless, project):
    aliases = {"deep": {"extends": "nothing", "modelConfig": {}}}
    settings = {"modelConfigs": {"customAliases": aliases}, "acpServer": {"providers": {"box": {"baseUrl": 1}}}}
    project.write("~/.gemini/settings.json", json.dumps(settings))
    run = await headless("--list-models")
    assert not any(line.startswith(("deep", "box/")) for line in run.out.splitlines())
    assert run.out.startswith("auto")
    assert "acpServer.providers" in run.err
    assert "extends `nothing`, which is not an alias" in run.err


async def test_a_command_that_failed_is_reported_by_how_it_ended(headless, model):
    model.will(shell("echo out; exit 3"), say("Done."))

    assert "echo out; exit 3: Exit code: 3" in (await headless("--yolo", "-p", "Go.")).err
