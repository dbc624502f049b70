"""The schemas that we publish match our models, and ACP's schema really judges the frames of every other test."""

import json
import runpy
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from acp_server.models.credentials import Method, SignIn, credentials_path, store_sign_in
from tests.support import requires
from tests.support.wire import wire_faults

FOLDER = Path(__file__).parent.parent / "protocol-schemas"


def published():
    return {path.name: path.read_text(encoding="utf-8") for path in FOLDER.glob("*.schema.json")}


def test_the_published_schemas_are_what_the_models_generate():
    generated = runpy.run_path(str(FOLDER / "generate.py"))["schemas"]()

    assert published() == generated, "Run `uv run protocol-schemas/generate.py`"


def test_each_schema_is_valid_and_listed_in_the_readme():
    readme = (FOLDER / "README.md").read_text(encoding="utf-8")
    for name, text in published().items():
        Draft202012Validator.check_schema(json.loads(text))
        assert f"]({name})" in readme


def test_a_stored_sign_in_matches_its_schema(env):
    validator = Draft202012Validator(json.loads(published()["credentials.schema.json"]))

    store_sign_in(SignIn(method=Method.VERTEX, project="shop", location="global"))

    stored = json.loads(credentials_path().read_text())
    validator.validate(stored)
    assert not validator.is_valid(stored | {"version": 2})


def update(kind, **fields):
    return {"method": "session/update", "params": {"sessionId": "s", "update": {"sessionUpdate": kind, **fields}}}


@pytest.mark.parametrize(
    ("frame", "fault"),
    [
        ({"id": 1, "result": {"stopReason": "tired"}}, "PromptResponse breaks"),
        ({"id": 1, "error": {"code": -32603}}, "Error breaks"),
        ({"id": 7, "method": "fs/write_text_file", "params": {"sessionId": "s"}}, "WriteTextFileRequest breaks"),
        ({"id": 7, "method": "fs/delete", "params": {}}, "not in the ACP schema"),
        (update("agent_message_chunk", content={"type": "text"}), "agent_message_chunk breaks"),
        (update("tool_call", toolCallId="c", title="Read", status="done"), "tool_call breaks"),
        (update("gossip"), "gossip breaks"),
    ],
)
def test_a_frame_that_breaks_the_acp_schema_is_caught(frame, fault):
    # Without the Node modules no test checks its frames against the schema. This skip, or failure, is what says so.
    requires("node")

    [found] = wire_faults([{"jsonrpc": "2.0", **frame}], asked={1: "session/prompt"})

    assert fault in found
