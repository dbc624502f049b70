"""The server: it checks each request, and signs the thinking that it sends."""

import itertools

from tests.support.anthropic.replies import events_of
from tests.support.anthropic.rules import THINKING, broken_rules, prefixes, thinks
from tests.support.scripted_server import ScriptedServer, named_frames


class AnthropicServer(ScriptedServer):
    """A streamed reply is a list of blocks."""

    base, path = "", "/v1/messages"

    def __init__(self):
        super().__init__()
        self.signed, self._numbers = {}, itertools.count(1)

    def broken_rules(self, body, headers):
        yield from broken_rules(body, self.signed)
        if "anthropic-version" not in headers:
            yield "anthropic-version: header is required"

    def frames(self, reply, body):
        return named_frames(self.events(reply, body))

    def events(self, reply, body):
        blocks = [dict(block) for block in reply if block["type"] not in ("end", *THINKING * (not thinks(body)))]
        *_, prefix = prefixes(body)
        for block in blocks:
            if block["type"] == "tool_use":
                block["id"] = f"toolu_01{next(self._numbers):06}"
            elif block["type"] in THINKING:
                seal = block["signature" if "thinking" in block else "data"] = f"Eq+/{next(self._numbers):06}=="
                self.signed[seal] = body["model"], block.get("thinking"), prefix
        return events_of(blocks, *(block for block in reply if block["type"] == "end"))
