"""What an editor would show, worked out from the frames that the server sent."""


class Transcript:
    frames: list

    def calls(self, method):
        """The params of each request or notification with this method."""
        return [frame.get("params") for frame in self.frames if frame.get("method") == method]

    def updates(self, kind=None, session=None):
        return [
            params["update"]
            for params in self.calls("session/update")
            if kind in (None, params["update"]["sessionUpdate"]) and session in (None, params["sessionId"])
        ]

    @property
    def said(self):
        return self._text_of("agent_message_chunk")

    @property
    def thought(self):
        return self._text_of("agent_thought_chunk")

    @property
    def dialogs(self):
        return self.calls("session/request_permission")

    @property
    def cards(self):
        """Each tool call with its updates applied, in the order announced."""
        cards = {}
        for params in self.calls("session/update"):
            fields = {name: value for name, value in params["update"].items() if value is not None}
            if fields.pop("sessionUpdate") in ("tool_call", "tool_call_update"):
                cards.setdefault((params["sessionId"], fields["toolCallId"]), {}).update(fields)
        return list(cards.values())

    def _text_of(self, kind):
        return "".join(update["content"].get("text", "") for update in self.updates(kind))
