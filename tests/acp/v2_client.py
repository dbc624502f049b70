"""A v2 client that answers what the test tells it to, and checks each frame against the v2 schema."""

import asyncio
import functools
import json

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

from tests.support.connection import LONGEST_LINE, Connection
from tests.support.requirements import NODE_MODULES
from tests.support.waiting import until

SCHEMA = NODE_MODULES / "@agentclientprotocol/sdk/schema/v2/schema.json"


class V2Client(Connection):
    session_id = None
    allows = True  # or else dialogs stay open

    @classmethod
    async def start(cls, project):
        return cls(await project.start(*project.command, "--acp", "--experimental-acp-v2", limit=LONGEST_LINE), {})

    async def serve(self, method, params):
        if method == "elicitation/create":
            return {"action": "accept", "content": {"q0": "Teal"}}
        assert method == "session/request_permission"
        if not self.allows:
            await asyncio.Event().wait()
        option = next(option for option in params["options"] if option["kind"] == "allow_once")
        return {"outcome": {"outcome": "selected", "optionId": option["optionId"]}}

    def updates(self, kind=None, since=0):
        updates = [frame["params"]["update"] for frame in self.frames[since:] if "update" in frame.get("params", {})]
        return [update for update in updates if kind in (None, update["sessionUpdate"])]

    def states(self, since=0):
        return [update.get("stopReason", update["state"]) for update in self.updates("state_update", since)]

    def thread(self, since=0):
        """Each message's text and each card's status, by kind and id, as a client would hold them."""
        thread = {}
        for update in self.updates(since=since):
            kind, is_chunk, _ = update["sessionUpdate"].partition("_chunk")
            if "toolCallId" in update:
                thread["card", update["toolCallId"]] = update["status"]
            elif is_chunk:
                thread[kind, update["messageId"]] += update["content"]["text"]
            elif "messageId" in update:
                thread[kind, update["messageId"]] = "".join(block["text"] for block in update["content"])
        return thread

    async def ask(self, method, **params):
        return await self.request(method, sessionId=self.session_id, **params)

    async def prompt(self, text, **params):
        return (await self.ask("session/prompt", prompt=[{"type": "text", "text": text}], **params))["messageId"]

    async def idle(self, since):
        await until(lambda: any(update["state"] == "idle" for update in self.updates("state_update", since)))

    async def turn(self, text, **params):
        """Run one to its end, and return where its frames start."""
        start = len(self.frames)
        await self.prompt(text, **params)
        await self.idle(start)
        return start

    def faults(self):
        for frame in self.frames:
            if "error" in frame:
                yield from faults_in("Error", frame["error"])
            elif "result" in frame:
                yield from faults_in(_name(self.asked[frame["id"]], "Response"), frame["result"])
            elif frame["method"] == "session/update":
                yield from faults_in("SessionUpdate", frame["params"]["update"])
            else:
                yield from faults_in(_name(frame["method"], ("Request", "Notification")), frame["params"])


def faults_in(name, value):
    if error := best_match(_validator(name, value.get("sessionUpdate")).iter_errors(value)):
        yield f"{name} at {error.json_path}: {error.message:.300}"


def _name(method, suffix):
    return next(
        name for name, each in _definitions().items() if each.get("x-method") == method and name.endswith(suffix)
    )


@functools.cache
def _definitions():
    return json.loads(SCHEMA.read_text())["$defs"]


@functools.cache
def _validator(name, update_kind):
    schema = {"$ref": f"#/$defs/{name}"}
    if update_kind:  # the union also takes any kind that it does not know, and so would take v1's
        variants = _definitions()[name]["anyOf"]
        (schema,) = (each for each in variants if each["properties"]["sessionUpdate"].get("const") == update_kind)
    return Draft202012Validator({"$defs": _definitions(), **schema})
