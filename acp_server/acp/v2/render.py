"""Events as v2's session updates. Pure."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from acp_server.acp import render
from acp_server.acp.v2.patch import git_patch
from acp_server.agent.events import Asked, CallEnded, CallRunning, CallStarted, Event, PlanChanged
from acp_server.agent.plugin import Command
from acp_server.agent.replay import replay
from acp_server.base.display import Block, Card, Diff
from acp_server.base.markdown import inert
from acp_server.conversations.entries import Entry, Prompted
from acp_server.conversations.plans import Step
from acp_server.rpc.framing import Json

_PLAN_ID = "tasks"


class V2Renderer(render.Renderer):
    """Our messages are numbered from the user's last, so that a replay gives them the ids that they had."""

    def __init__(self, after: str) -> None:
        super().__init__()
        self.cancelling = False
        self._after, self._count = after, 0
        self._streaming = ""  # the kind of message that a chunk would add to

    def start_turn(self) -> None:
        self.cancelling = False
        self._end_message()

    def user_message(self, message_id: str, asked: Asked) -> Json:
        self._after, self._count = message_id, 0
        self._end_message()
        return {"sessionUpdate": "user_message", "messageId": message_id, "content": list(render.user_blocks(asked))}

    def render(self, event: Event) -> Iterator[Json]:
        match event:
            case PlanChanged(steps):
                yield _plan_update(steps)
            case CallStarted(card, _, running):
                yield self._card_update(card, "in_progress" if running else "pending")
            case CallRunning(card):
                yield self._card_update(card, "in_progress")
            case CallEnded(card, failed):
                yield self._card_update(card, ("cancelled" if self.cancelling else "failed") if failed else "completed")
            case _:
                for update in super().render(event):
                    yield from self._in_message(update)

    def _in_message(self, update: Json) -> Iterator[Json]:
        kind, is_chunk, _ = update["sessionUpdate"].partition("_chunk")
        if not is_chunk:
            yield update
            return
        if kind != self._streaming:
            self._streaming, self._count = kind, self._count + 1
            # Emptied first, since in a replay the client may hold this message already.
            yield {"sessionUpdate": kind, "messageId": self._message_id(), "content": []}
        yield {**update, "messageId": self._message_id()}

    def _message_id(self) -> str:
        return f"{self._after}.{self._count}"

    def _card_update(self, card: Card, status: str) -> Json:
        self._end_message()
        return {"sessionUpdate": "tool_call_update", **tool_call(card), "status": status}

    def _end_message(self) -> None:
        self._streaming, self._in_prose = "", False


def history(line: Sequence[tuple[int, Entry]]) -> Iterator[Json]:
    """A user message's id is its place in the log."""
    renderer = V2Renderer("start")
    places = (place for place, entry in line if isinstance(entry, Prompted))
    for event in replay([entry for _, entry in line]):
        if isinstance(event, Asked):
            yield renderer.user_message(str(next(places)), event)
        else:
            yield from renderer.render(event)
    yield {"sessionUpdate": "replay_complete"}


def tool_call(card: Card) -> Json:
    return {**render.tool_call(replace(card, blocks=())), "content": [_content(block) for block in card.blocks]}


def commands_update(commands: Iterable[Command]) -> Json:
    update = render.commands_update(commands)
    for command in update["availableCommands"]:
        command["type"] = "command"
        if "input" in command:
            command["input"]["type"] = "text"
    return update


def _plan_update(steps: Sequence[Step]) -> Json:
    if not steps:
        return {"sessionUpdate": "plan_removed", "planId": _PLAN_ID}
    entries = [render.plan_entry(step) for step in steps]
    for step, entry in zip(steps, entries, strict=True):
        if step.status == "cancelled":  # v1 has no such status
            entry.update(content=inert(step.text), status=step.status)
    return {"sessionUpdate": "plan_update", "plan": {"type": "items", "planId": _PLAN_ID, "entries": entries}}


def _content(block: Block) -> Json:
    if not isinstance(block, Diff):
        return render.card_content(block)
    change = {"operation": "add" if block.old is None else "modify", "path": str(block.path), "fileType": "text"}
    return {"type": "diff", "changes": [change], "patch": {"format": "git_patch", "text": git_patch(block)}}
