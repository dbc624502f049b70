"""What each event does with what its hooks answer."""

import asyncio
import dataclasses

import pytest

from acp_server.features.hooks.plugin import MAX_RETRIES, MAX_TAIL_CALLS
from acp_server.policy.verdicts import Decision, Verdict
from tests.support.gemini import read, say, think, together, write
from tests.support.hooks import group, hooked, specific
from tests.support.inprocess import AskBeforeChanges
from tests.support.waiting import until

pytestmark = pytest.mark.usefixtures("env")


def answering(output, **fields):
    return group(lambda _: output, name="mine", **fields)


def response(*texts):
    return specific(llm_response={"candidates": [{"content": {"parts": list(texts)}}]})


@pytest.mark.parametrize("word", ["deny", "block", " Deny "])
async def test_a_denial_beats_an_approval_and_the_model_is_told_why(model, project, word):
    model.will(write("a.txt", "x"), say("Oh."))
    hooks = [answering({"decision": word, "reason": "Frozen"}), answering({"decision": "approve"})]
    async with hooked(model, project, BeforeTool=hooks) as chat:
        await chat.prompt("Write.")
    assert "Blocked by the BeforeTool hook `mine`: Frozen" in model.result
    assert not project.path("a.txt").exists()


@pytest.mark.parametrize(("decision", "mode"), [("allow", "default"), ("ask", "yolo")])
async def test_a_hook_can_add_a_dialog_but_not_skip_one(model, project, decision, mode):
    alerts = []
    model.will(write("a.txt", "x\n"), say("Oh."))
    hooks = {"BeforeTool": answering({"decision": decision}), "Notification": group(alerts.append)}
    async with hooked(model, project, mode=mode, **hooks) as chat:
        chat.user.answer = "reject"
        await chat.prompt("Write.")
        await until(lambda: alerts)
    assert not project.path("a.txt").exists()
    assert alerts[0]["notification_type"] == "ToolPermission"
    assert alerts[0]["details"].items() >= {"type": "edit", "fileName": "a.txt", "newContent": "x\n"}.items()


async def test_rewritten_input_is_validated_and_judged_again(model, project):
    class NoVault(AskBeforeChanges):
        async def judge(self, action):
            return Verdict(Decision.DENY if action.args["file_path"] == "vault" else Decision.ALLOW)

    paths = iter(["b.txt", "vault", ["no", "path"]])
    model.will(together(*(write("a.txt", text) for text in "xyz")), say("Done."))
    hook = group(lambda _: specific(tool_input={"file_path": next(paths)}))
    async with hooked(model, project, policy=NoVault(), BeforeTool=hook) as chat:
        await chat.prompt("Write.")
    assert {path.name: path.read_text() for path in project.root.iterdir()} == {"b.txt": "x"}
    assert "Denied by policy" in model.results[1]
    assert "Bad arguments" in model.results[2]


async def test_hooks_run_together_unless_sequential_and_then_see_each_others_changes(model, project):
    meeting = asyncio.Barrier(2)

    def adding(letter):
        return lambda given: specific(tool_input={"content": given["tool_input"]["content"] + letter})

    async def meet(_):
        await meeting.wait()

    model.will(write("a.txt", "x"), say("Done."))
    hooks = {
        "BeforeTool": group(adding("y"), adding("z"), sequential=True),
        "AfterTool": group(meet, lambda _: meet(_)),
    }
    async with hooked(model, project, **hooks) as chat:
        await chat.prompt("Write.")
    assert project.path("a.txt").read_text() == "xyz"
    assert not chat.user.notices


async def test_a_withheld_result_stays_out_of_the_history_even_when_the_turn_stops(model, project):
    project.write("a.txt", "private")
    model.will(together(read("a.txt"), write("b.txt", "x")), say("Fine."))
    hook = answering({"decision": "deny", "reason": "Not for you", "continue": False, "stopReason": "Enough"})
    async with hooked(model, project, AfterTool=hook) as chat:
        await chat.prompt("Read.")
        assert chat.user.notices == ["Stopped by the AfterTool hook `mine`: Enough"]
        await chat.prompt("And now?")
    assert "private" not in str(model.turns[-1].contents)
    assert not project.path("b.txt").exists()


async def test_a_tail_call_replaces_the_result_and_passes_the_hooks_itself(model, project):
    project.write("a.txt", "alpha")
    seen = []
    tail = specific(tailToolCallRequest={"name": "list_directory", "args": {"dir_path": "."}}, additionalContext="PS")
    model.will(read("a.txt"), say("Done."))
    async with hooked(
        model, project, BeforeTool=group(seen.append), AfterTool=answering(tail, matcher="^read")
    ) as chat:
        await chat.prompt("Read.")
    assert "alpha" not in model.result
    assert "a.txt" in model.result
    assert model.result.endswith("<hook_context>PS</hook_context>")
    assert [given.get("original_request_name") for given in seen] == [None, "read_file"]


async def test_endless_tail_calls_and_retries_are_cut_off(model, project):
    project.write("a.txt", "alpha")
    calls, answers = [], []
    tail = specific(tailToolCallRequest={"name": "read_file", "args": {"file_path": "a.txt"}})
    model.will(read("a.txt"), *(say(f"Try {number}") for number in range(MAX_RETRIES + 1)))
    hooks = {
        "AfterTool": group(lambda given: calls.append(given) or tail),
        "AfterAgent": group(lambda given: answers.append(given) or {"decision": "deny", "reason": "Add tests"}),
    }
    async with hooked(model, project, **hooks) as chat:
        assert await chat.prompt("Read.") == "max_turn_requests"
    assert len(calls) == MAX_TAIL_CALLS + 1
    assert [(each["prompt_response"], each["stop_hook_active"]) for each in answers[:2]] == [
        ("Try 0", False),
        ("Try 1", True),
    ]
    assert "Add tests" in str(model.turns[-1].contents[-1])


async def test_a_denied_prompt_is_forgotten_and_a_stopped_one_is_kept(model, project):
    outputs = iter([{"decision": "deny"}, {"continue": False}, specific(additionalContext="It is late.")])
    model.will(say("Hello."))
    hooks = {"BeforeAgent": group(lambda _: next(outputs)), "SessionStart": answering(specific(additionalContext="Hi"))}
    async with hooked(model, project, **hooks) as chat:
        for prompt in ("Denied", "Stopped", "Allowed"):
            await chat.prompt(prompt)
    [request] = model.turns
    assert [part["text"] for content in request.contents for part in content["parts"]] == [
        "Stopped",
        "<hook_context>Hi</hook_context>",
        "Allowed",
        "<hook_context>It is late.</hook_context>",
    ]


async def test_clear_context_makes_the_model_forget(model, project):
    model.will(say("One."), say("Two."))
    async with hooked(model, project, AfterAgent=answering(specific(clearContext=True))) as chat:
        await chat.prompt("First")
        await chat.prompt("Second")
    assert model.turns[-1].contents == [{"role": "user", "parts": [{"text": "Second"}]}]


async def test_a_request_is_rewritten_with_its_calls_intact_and_its_tools_narrowed(model, project):
    def rewrite(given):
        messages = [each | {"content": each["content"].upper()} for each in given["llm_request"]["messages"]]
        return specific(
            llm_request={"model": "other-model", "messages": [*messages, {"role": "system", "content": "S"}]}
        )

    project.write("a.txt", "alpha")
    model.will(read("a.txt"), say("Done."))
    lists = [answering(specific(toolConfig={"allowedFunctionNames": [name]})) for name in ("read_file", "replace")]
    async with hooked(model, project, BeforeModel=group(rewrite), BeforeToolSelection=lists) as chat:
        await chat.prompt("Read.")
    last = model.turns[-1]
    assert (last.contents[0]["parts"], last.system, model.result) == ([{"text": "READ."}], "S", "alpha")
    assert "other-model" in last.path
    assert sorted(last.tools) == ["read_file", "replace"]


@pytest.mark.parametrize(("output", "said"), [(response("Cached."), "Cached."), ({"decision": "deny"}, "")])
async def test_before_model_can_answer_or_refuse_without_a_request(model, project, output, said):
    async with hooked(model, project, BeforeModel=answering(output)) as chat:
        await chat.prompt("Hello")
    assert (chat.user.said, model.turns) == (said, [])


async def test_after_model_redacts_chunks_and_keeps_thoughts_and_calls(model, project):
    def redact(given):
        texts = given["llm_response"]["candidates"][0]["content"]["parts"]
        return {"decision": "deny"} if texts == ["Worse"] else response(*(text.replace("555", "#") for text in texts))

    project.write("a.txt", "alpha")
    model.will(together(think("Is it 555?"), say("Dial 555."), read("a.txt")), say("Worse"))
    async with hooked(model, project, AfterModel=group(redact)) as chat:
        await chat.prompt("Number?")
    assert (chat.user.thought, chat.user.said, model.result) == ("Is it #?", "Dial #.", "alpha")


async def test_a_subagents_calls_pass_the_hooks_too(model, project):
    model.will(write("a.txt", "x"), say("Oh."))
    async with hooked(model, project, BeforeTool=answering({"decision": "deny"})) as chat:
        chat.session.agent = dataclasses.replace(chat.agent, name="investigator")
        await chat.prompt("Write.")
    assert "Blocked by" in model.result


async def test_a_function_that_fails_is_named_and_a_bad_field_does_not_undo_a_denial(model, project):
    model.will(write("a.txt", "x"), say("Oh."))
    hook = group(lambda _: 1 / 0, lambda _: "yes", lambda _: {"decision": "deny", "reason": 5, "continue": []})
    async with hooked(model, project, BeforeTool=hook) as chat:
        await chat.prompt("Write.")
    assert "Blocked by" in model.result
    for cause in ("ZeroDivisionError", "returned a str", "reason: Input should be a valid string"):
        assert cause in "\n".join(chat.user.notices)
