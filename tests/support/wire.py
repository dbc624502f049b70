"""What must hold for everything that the server sends, in every test."""

import functools
import json

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

from tests.support.requirements import NODE_MODULES

SCHEMA = NODE_MODULES / "@agentclientprotocol/sdk/schema/v1/schema.json"


def wire_faults(frames, asked):
    """Describe each fault in a server's frames. `asked` gives the method of each request to it, by id."""
    return [
        *_envelope_faults(frames, asked),
        *(_schema_faults(frames, asked) if NODE_MODULES.is_dir() else ()),
        *_early_updates(frames, asked),
        *_tool_call_faults(frames),
    ]


def _envelope_faults(frames, asked):
    answered = set()
    for frame in frames:
        if frame.get("jsonrpc") != "2.0" or sum(key in frame for key in ("method", "result", "error")) != 1:
            yield f"not JSON-RPC 2.0: {frame!s:.200}"
        elif "method" not in frame and frame.get("id") in asked:
            if frame["id"] in answered:
                yield f"{asked[frame['id']]} was answered twice"
            answered.add(frame["id"])


def _schema_faults(frames, asked):
    # Long tests repeat themselves, and validation is slow.
    for frame in {json.dumps(frame): frame for frame in frames}.values():
        if "error" in frame:
            yield from _mismatch("Error", frame["error"])
        elif "result" in frame:
            if name := _definition_name(asked.get(frame.get("id")), "Response"):
                yield from _mismatch(name, frame["result"])
        elif name := _definition_name(frame.get("method"), "Request" if "id" in frame else "Notification"):
            yield from _mismatch(name, frame.get("params"))
        elif not frame.get("method", "_").startswith("_"):
            yield f"{frame['method']} is not in the ACP schema"


def _mismatch(name, value):
    kind = value.get("update", {}).get("sessionUpdate") if name == "SessionNotification" else None
    if error := best_match(_validator(name, kind).iter_errors(value)):
        yield f"{kind or name} breaks the ACP schema at {error.json_path}: {error.message:.300}"


@functools.cache
def _definitions():
    return json.loads(SCHEMA.read_text())["$defs"]


@functools.cache
def _definition_name(method, suffix):
    names = (name for name, definition in _definitions().items() if definition.get("x-method", "") == method)
    return next((name for name in names if name.endswith(suffix)), None)


@functools.cache
def _validator(name, update_kind):
    definitions = _definitions()
    # Trying only the variant that the update names is faster, and makes the error readable.
    for variant in definitions["SessionUpdate"]["oneOf"]:
        if variant["properties"]["sessionUpdate"]["const"] == update_kind:
            definitions = definitions | {"SessionUpdate": variant}
    return Draft202012Validator({"$defs": definitions, "$ref": f"#/$defs/{name}"})


def _early_updates(frames, asked):
    updated = set()
    for frame in frames:
        if frame.get("method") == "session/update":
            updated.add(frame["params"].get("sessionId"))
        elif "result" in frame and asked.get(frame["id"]) == "session/new" and frame["result"]["sessionId"] in updated:
            yield "an update came before the session/new reply; Zed drops it and JetBrains can hang"


def _tool_call_faults(frames):
    finished = {}
    for params in (frame["params"] for frame in frames if frame.get("method") == "session/update"):
        update = params.get("update", {})
        call = params.get("sessionId"), update.get("toolCallId")
        if update.get("sessionUpdate") == "tool_call":
            finished[call] = False  # a replay announces a call again
        elif update.get("sessionUpdate") != "tool_call_update":
            continue
        if call not in finished:
            yield f"tool call {call[1]} was updated but never announced"
        elif update.get("status") in ("completed", "failed"):
            if finished[call]:
                yield f"tool call {call[1]} got a second final status"
            finished[call] = True
