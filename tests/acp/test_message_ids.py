"""Each prompt, thought, answer and notice has an id of its own, which a replay gives it again."""

from tests.support.gemini import dropped, read, say, think, together


def messages(editor):
    """Each message's kind and text, by its id."""
    found = {}
    for frame in editor.frames:
        update = frame.get("params", {}).get("update", {})
        if update.get("sessionUpdate", "").endswith("_chunk"):
            kind, text = found.get(update["messageId"], (update["sessionUpdate"], ""))
            assert kind == update["sessionUpdate"]
            found[update["messageId"]] = kind, text + update["content"]["text"]
    return {key: (kind.removesuffix("_chunk"), text.strip()) for key, (kind, text) in found.items()}


async def test_a_replay_gives_each_message_the_id_that_it_had(launch, editor, project, model):
    project.write("app.py", "a = 1\n")
    model.will(together(think("Hm."), say("I will ", "look."), read("app.py")), say("It is ", "1."))
    model.will(dropped(say("A false start")), say("Still 1."))
    await editor.prompt("What is ", "a?")
    await editor.prompt("/about")
    await editor.prompt("And now?")
    live = messages(editor)
    await editor.kill()

    replayed = messages(await editor.reloaded(launch))

    prompts = {key: text for key, (kind, text) in replayed.items() if kind == "user_message"}
    assert list(prompts.values()) == ["What is a?", "/about", "And now?"]
    assert not prompts.keys() & live.keys()
    answers = {key: message for key, message in replayed.items() if key not in prompts}
    assert answers == {key: message for key, message in live.items() if message[1] != "A false start"}
    assert {"Hm.", "I will look.", "It is 1.", "Still 1."} < {text for _, text in answers.values()}
