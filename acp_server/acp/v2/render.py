"""Events as v2's session updates. Pure."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from acp_server.acp import render
from acp_server.acp.v2.patch import git_patch
from acp_server.agent.events import Asked, CallEnded, CallRunning, CallStarted, Event, PlanChanged
from acp_server.agent.plugin import Command
from acp_server.base.display import Block, Card, Diff
from acp_server.base.markdown import inert
from acp_server.conversations.entries import Entry
from acp_server.conversations.plans import Step
from acp_server.rpc.framing import Json

_PLAN_ID = "tasks"


class V2Renderer(render.Renderer):
    def __init__(self, is_cancelling: Callable[[], bool] = lambda: False) -> None:
        super().__init__()
        self._is_cancelling = is_cancelling
        self._open_message = ""

    def history(self, line: Sequence[tuple[int, Entry]]) -> Iterator[Json]:
        yield from super().history(line)
        yield {"sessionUpdate": "replay_complete"}

    def user_message(self, message_id: str, asked: Asked) -> Json:
        self._in_prose = False
        return {"sessionUpdate": "user_message", "messageId": message_id, "content": list(render.user_blocks(asked))}

    def render(self, event: Event) -> Iterator[Json]:
        match event:
            case Asked():
                yield self.user_message(self.ids.for_last_logged(), event)
            case PlanChanged(steps):
                yield _plan_update(steps)
            case CallStarted(card, _, running):
                yield self._card_update(card, "in_progress" if running else "pending")
            case CallRunning(card):
                yield self._card_update(card, "in_progress")
            case CallEnded(card, failed, media=media):
                status = ("cancelled" if self._is_cancelling() else "failed") if failed else "completed"
                yield render.with_images(self._card_update(card, status), media)
            case _:
                for update in super().render(event):
                    yield from self._in_message(update)

    def _in_message(self, update: Json) -> Iterator[Json]:
        kind, is_chunk, _ = update["sessionUpdate"].partition("_chunk")
        if is_chunk and update["messageId"] != self._open_message:
            self._open_message = update["messageId"]
            # Emptied first, since in a replay the client may hold this message already.
            yield {"sessionUpdate": kind, "messageId": self._open_message, "content": []}
        yield update

    def _card_update(self, card: Card, status: str) -> Json:
        self._in_prose = False
        return {"sessionUpdate": "tool_call_update", **tool_call(card), "status": status}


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
