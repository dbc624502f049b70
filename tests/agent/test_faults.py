import pytest

from tests.support.editor import RpcError
from tests.support.gemini import (
    SKIP_SIGNATURE,
    blocked,
    continued,
    dropped,
    fail,
    finish,
    read,
    retry_info,
    say,
    shell,
    think,
    together,
)


async def test_passing_faults_are_retried_in_sight_and_run_nothing_twice(launch, project, model):
    editor = await launch(mode="yolo")
    once = shell("echo ran >> count")
    model.will(dropped(together(say("First half"), once)), once, think("Only thoughts."), say("Done."))
    await editor.prompt("Go.")
    assert project.path("count").read_text() == "ran\n"
    assert "First half\n\n> The connection to the model broke off. Starting the reply again" in editor.said
    assert "First half" not in model.turns[-1].text

    model.will(fail(429, "RESOURCE_EXHAUSTED", "Slow down.", retry_info(200)))
    turn = editor.start_prompt("Go on.")
    await editor.until(lambda: "Trying again in 200 s" in editor.said)
    editor.cancel()
    assert await turn == "cancelled"


async def test_each_ending_is_named_and_the_conversation_goes_on(editor, project, model):
    model.will(continued(say("One, ")), say("two."))
    assert await editor.prompt("Count.") == "end_turn"
    assert editor.said == "One, two."

    for reply, stop, word in [
        (finish("MAX_TOKENS", together(say("Cut"), read("a"))), "max_tokens", "length limit"),
        (blocked("PROHIBITED_CONTENT"), "refusal", "PROHIBITED_CONTENT"),
        (finish("SAFETY", say("Unsafe")), "refusal", "SAFETY"),
        (finish("SOMETHING_NEW", say("Odd")), "end_turn", "SOMETHING_NEW"),
    ]:
        model.will(reply)
        assert await editor.prompt(f"Expect {stop}.") == stop
        assert word in editor.said
    assert not editor.cards

    project.write("poison.txt", "indigestible\n")
    model.will(read("poison.txt"), fail(400, "INVALID_ARGUMENT", "Unable to process input."))
    with pytest.raises(RpcError, match=r"Unable to process input.*Change the prompt"):
        await editor.prompt("Read it.")

    assert await editor.prompt("Anything else?") == "end_turn"
    assert not any(text in model.turns[-1].text for text in ("Expect refusal", "Unsafe", "indigestible"))
    assert "Expect max_tokens" in model.turns[-1].text


async def test_rejected_signatures_are_repaired_without_a_word(editor, model):
    model.will(together(read("a"), read("b")), say("Read."))
    await editor.prompt("Read.")
    model.invalidate_signatures()

    assert await editor.prompt("Again.") == "end_turn"

    assert editor.said == "Read.Done."
    assert model.turns[-1].contents[1]["parts"][0]["thoughtSignature"] == SKIP_SIGNATURE
