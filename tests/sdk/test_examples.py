"""The examples in docs/sdk.md, run as they stand, and the names that the page promises."""

import dataclasses
import inspect
import re
from pathlib import Path

import pytest

from acp_server import sdk
from tests.support.gemini import call, read, replace, say, write

PAGE = (Path(__file__).parents[2] / "docs" / "sdk.md").read_text(encoding="utf-8")
EXAMPLES = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
STORIES = [  # the model's replies, what the example prints, and what the last request holds
    ([say("Much."), say("Lots.")], "Much.\nLots.\n", "Saved words."),
    ([read("README.md"), say("It is ", "short.")], "[Read README.md]\nIt is short. (end_turn)\n", "Saved words."),
    (
        [call("stock", item="tea"), call("order", item="tea", count=70), call("order", item="tea", count=7), say("Ok")],
        "{'tea': 10}\n",
        "rejected",
    ),
    (
        [read("README.md"), replace("README.md", "draft", "plan"), write("uv.lock", "x"), say("Ok")],
        "A plan that is not saved.\n",
        "Lock files are generated.",
    ),
]


@pytest.mark.parametrize(("example", "story"), list(zip(EXAMPLES, STORIES, strict=True)), ids=range(len(STORIES)))
async def test_an_example_does_what_the_page_says(project, model, env, monkeypatch, capsys, example, story):
    replies, printed, sent = story
    readme = project.write("README.md", "Saved words.\n")
    model.will(*replies)
    monkeypatch.chdir(project.root)
    names = {}

    exec(example, names)
    await names["main"]()

    assert capsys.readouterr() == (printed, "")
    assert sent in str(model.turns[-1].contents)
    assert (list(project.root.iterdir()), readme.read_text()) == ([readme], "Saved words.\n")


def shape(thing):
    if dataclasses.is_dataclass(thing):
        return " ".join(field.name for field in dataclasses.fields(thing))
    if inspect.isfunction(thing):
        return " ".join(inspect.signature(thing).parameters)
    return " ".join(name for name in vars(thing) if not name.startswith("_")) if inspect.isclass(thing) else ""


def test_the_public_names_are_frozen_and_documented():
    assert {name: shape(getattr(sdk, name)) for name in sdk.__all__} == {
        "AccessError": "",
        "Approval": "call preview",
        "Conversation": "id send ask patch cancel",
        "Done": "reason text",
        "Error": "",
        "Event": "",
        "Hook": "event function matcher",
        "Notice": "text",
        "Text": "text",
        "Thought": "text",
        "Tool": "function name description needs_approval",
        "ToolCall": "id name title arguments",
        "ToolResult": "id name output failed",
        "open_conversation": "folder resume model mode trust tools hooks approve buffers",
    }
    assert not [name for name in sdk.__all__ if not re.search(rf"`{name}\b", PAGE)]
