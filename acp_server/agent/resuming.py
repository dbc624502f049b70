"""Taking up a stored conversation: its unfinished calls, and the controls that it had."""

import contextlib

from acp_server.agent.agent import THINKING_LEVELS, Agent
from acp_server.agent.events import Notice
from acp_server.agent.user import new_card_id
from acp_server.config.files import ConfigError
from acp_server.conversations.display import Card, Kind, Markdown
from acp_server.conversations.entries import CallFinished, Controlled, Prompted, Replied
from acp_server.conversations.history import INTERRUPTED, calls_in
from acp_server.models.catalog import model_choice
from acp_server.models.wire import FunctionCall
from acp_server.policy.modes import Mode
from acp_server.tools.tool import ToolError
from acp_server.workspace.errors import FileError


def close_interrupted_calls(agent: Agent) -> None:
    """Give a result and a card to each call of the last reply that a kill left without them."""
    finished = set()
    for _, entry in reversed(agent.conversation.line()):
        match entry:
            case CallFinished(index):
                finished.add(index)
            case Prompted(parts=parts) if parts:
                return
            case Replied(parts):
                for index, call in enumerate(calls_in(parts)):
                    if index not in finished:
                        agent.conversation.append(CallFinished(index, INTERRUPTED, True, card=_card(agent, call)))
                return


def restore_controls(agent: Agent, *, mode: bool = True, model: bool = True) -> None:
    stored, controls = agent.conversation.controls, agent.controls
    if not stored:
        return
    if stored.thinking in THINKING_LEVELS:
        controls.thinking = stored.thinking
    if model:
        with contextlib.suppress(ConfigError):
            controls.model = model_choice(stored.model)
    if not mode or stored.mode == controls.mode or stored.mode not in list(Mode):
        return
    if reason := controls.barred.get(Mode(stored.mode)):
        agent.user.emit(Notice(reason))
    elif stored.mode == Mode.YOLO:
        agent.user.emit(Notice("This conversation was in YOLO mode, which is never restored. Choose it again."))
    else:
        controls.choose_mode(Mode(stored.mode))


def remember_controls(agent: Agent) -> None:
    controls = agent.controls
    if (now := Controlled(controls.mode.value, controls.model, controls.thinking)) != agent.conversation.controls:
        agent.conversation.append(now)


def _card(agent: Agent, call: FunctionCall) -> Card:
    name, args, blocks = call["name"][:100], call.get("args") or {}, [Markdown(INTERRUPTED)]
    tool = next((tool for tool in agent.tools() if name in (tool.name, *tool.aliases)), None)
    if tool and isinstance(args, dict):
        with contextlib.suppress(ToolError, FileError):
            invocation = tool.invoke(args, agent.view)
            return Card(new_card_id(name), tool.name, tool.kind, invocation.title, invocation.locations, blocks)
    return Card(new_card_id(name), name, Kind.OTHER, name, blocks=blocks)
