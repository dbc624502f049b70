"""Taking up a stored conversation: its unfinished calls, its files, and the controls that it had."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from acp_server.agent.agent import THINKING_LEVELS, Agent
from acp_server.agent.events import Notice
from acp_server.agent.prompt import mentioned_paths
from acp_server.agent.tool import ToolError
from acp_server.agent.user import new_card_id
from acp_server.base.display import Card, Kind, Markdown
from acp_server.base.errors import ExplainedError
from acp_server.config.paths import real_path
from acp_server.conversations.checkpoints import BuffersLeft, FileChanged
from acp_server.conversations.conversation import Conversation
from acp_server.conversations.entries import CallFinished, Controlled, Entry, Prompted, Replied
from acp_server.conversations.history import INTERRUPTED, calls_in
from acp_server.models.catalog import model_choice
from acp_server.models.wire import FunctionCall, Part
from acp_server.policy.modes import Mode
from acp_server.policy.tool_names import SHELL, canonical
from acp_server.workspace.errors import FileError
from acp_server.workspace.named_files import named_files
from acp_server.workspace.unsaved import MAX_SUSPECTS

_RECALLED_COMMANDS = 50  # the latest; each word of one is looked for on the disk


def interrupted_calls(conversation: Conversation) -> list[tuple[int, FunctionCall]]:
    """The calls of the last reply that a kill left without a result, each with its index."""
    finished = set()
    for _, entry in reversed(conversation.line()):
        match entry:
            case CallFinished(index):
                finished.add(index)
            case Prompted(parts=parts) if parts:
                break
            case Replied(parts):
                return [(index, call) for index, call in enumerate(calls_in(parts)) if index not in finished]
    return []


def close_interrupted_calls(agent: Agent) -> None:
    """Give each of them a result and a card."""
    for index, call in interrupted_calls(agent.conversation):
        agent.conversation.append(CallFinished(index, INTERRUPTED, True, card=_card(agent, call)))


def recall_files(agent: Agent) -> None:
    """The editor may have kept unsaved text in the conversation's files, and ACP cannot list them."""
    workspace, latest_first = agent.view.workspace, dict[Path, None]()
    entries = (entry for _, entry in reversed(agent.conversation.line()))
    for path in _files_in(agent, entries):
        if workspace.root_of(path):
            latest_first[path] = None
        if len(latest_first) == MAX_SUSPECTS:
            break
    for path in reversed(latest_first):
        workspace.unsaved.suspect(path)
    # An editor keeps the buffer of a file that has been deleted, which must not pass for a new one.
    last = _last_texts(agent.conversation.entries)
    for path, text in last.items():
        if text:
            workspace.recall(path, text)
    for path in latest_first:
        if real_path(path) not in last:
            workspace.recall(path)


def restore_controls(agent: Agent, *, mode: bool = True, model: bool = True) -> None:
    stored, controls = agent.conversation.controls, agent.controls
    if not stored:
        return
    if stored.thinking in THINKING_LEVELS:
        controls.thinking = stored.thinking
    if model:
        with contextlib.suppress(ExplainedError):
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
    now = Controlled(controls.mode.value, controls.model, controls.thinking)
    if now != agent.conversation.controls:
        agent.conversation.append(now)


def _last_texts(entries: Iterable[Entry]) -> dict[Path, str | None]:
    """The digest of each file's last known text, or None if it was not on disk."""
    last: dict[Path, str | None] = {}
    for entry in entries:
        if isinstance(entry, BuffersLeft):
            last |= {real_path(buffer.path): buffer.text for buffer in entry.buffers}
        elif isinstance(entry, Prompted | CallFinished):
            last |= {s.path: None if s.saved is None else s.found or s.text for s in entry.seen if s.text}
    return last


def _files_in(agent: Agent, entries: Iterable[Entry]) -> Iterator[Path]:
    commands_left = _RECALLED_COMMANDS
    for entry in entries:
        match entry:
            case Prompted(shown):
                yield from mentioned_paths(agent, shown)
            case CallFinished(failed=False, card=Card(locations=locations)):
                yield from (location.path for location in locations)
            case FileChanged(path):  # a subagent's edit has no card of its own
                yield path
            case Replied(parts):
                for line, folder in itertools.islice(_commands_in(parts), commands_left):
                    commands_left -= 1
                    yield from named_files(line, agent.view.workspace.resolve(folder))


def _commands_in(parts: Sequence[Part]) -> Iterator[tuple[str, str]]:
    """Each command line, and where it ran."""
    for call in calls_in(parts):
        match call.get("args"):
            case {"command": str(line), **others} if canonical(call["name"]) == SHELL:
                yield line, str(others.get("dir_path") or ".")


def _card(agent: Agent, call: FunctionCall) -> Card:
    name, args, blocks = call["name"][:100], call.get("args") or {}, [Markdown(INTERRUPTED)]
    tool = next((tool for tool in agent.tools() if name in (tool.name, *tool.aliases)), None)
    if tool and isinstance(args, dict):
        with contextlib.suppress(ToolError, FileError):
            invocation = tool.invoke(args, agent.view)
            return Card(new_card_id(name), tool.name, tool.kind, invocation.title, invocation.locations, blocks)
    return Card(new_card_id(name), name, Kind.OTHER, name, blocks=blocks)
