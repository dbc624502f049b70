"""Opening a conversation as the command line does, but without its hold on the process."""

import contextlib
import os
from collections import Counter
from collections.abc import AsyncIterator, Callable, MutableMapping, Sequence
from pathlib import Path
from typing import Any, Literal

import anyio

from acp_server.agent.agent import Agent
from acp_server.agent.host import SessionRequest
from acp_server.agent.options import SessionOptions
from acp_server.app.host import LocalHost
from acp_server.features.hooks.definitions import read_hooks
from acp_server.policy.modes import Mode
from acp_server.sdk.buffers import Buffers
from acp_server.sdk.conversation import Conversation
from acp_server.sdk.errors import Error, public
from acp_server.sdk.functions import Hook, Tool, as_internal
from acp_server.sdk.program import Approve, Program


@contextlib.asynccontextmanager
async def open_conversation(
    folder: str | os.PathLike[str] = ".",
    *,
    resume: str | None = None,
    model: str | None = None,
    mode: Literal["default", "auto_edit", "sandboxed", "draft", "yolo", "plan"] | None = None,
    trust: bool = False,
    tools: Sequence[Tool | Callable[..., Any]] = (),
    hooks: Sequence[Hook] = (),
    approve: Approve | None = None,
    buffers: MutableMapping[str, str] | None = None,
) -> AsyncIterator[Conversation]:
    """A new conversation in `folder`, or the stored one with the id `resume`. Its commands and connections end with it.

    Raises `Error`. An argument that can never work is a `ValueError` or a `TypeError`.
    """
    root = Path(os.path.abspath(folder))
    if not root.is_dir():
        raise Error(f"{root} is not a folder. Give the folder that the agent is to work in.")
    own = [(tool, as_internal(tool)) for tool in (each if isinstance(each, Tool) else Tool(each) for each in tools)]
    allowed = [made.name for tool, made in own if not tool.needs_approval]
    options = SessionOptions(
        model=model, approval_mode=Mode(mode) if mode else None, skip_trust=trust, allowed_tools=allowed
    )
    program, files = Program(approve), None if buffers is None else Buffers(root, buffers)
    request = SessionRequest(
        root, program, files, resume=resume, hooks=_written(hooks), tools=[made for _, made in own]
    )
    host = LocalHost(options, owns_process=False)
    raised: BaseException | None = None  # by the block; kept out of the task groups, which would wrap it
    try:
        async with contextlib.aclosing(host), host.open(request) as session, anyio.create_task_group() as tasks:
            _check(session.agent, request, options.approval_mode)
            try:
                yield Conversation(session, program, files, tasks)
            except anyio.get_cancelled_exc_class():
                raise
            except BaseException as error:
                raised = error
            finally:
                tasks.cancel_scope.cancel()
    except Exception as error:
        raise public(error) from None
    if raised:
        raise raised


def _written(hooks: Sequence[Hook]) -> dict[str, Any]:
    """As in settings. A hook may be a guard, so one that would be left out is an error."""
    written: dict[str, Any] = {}
    for hook in hooks:
        written.setdefault(hook.event, []).append({"matcher": hook.matcher, "hooks": [{"function": hook.function}]})
    if faults := [fault for fault in read_hooks(written, "`hooks`", {}) if isinstance(fault, str)]:
        raise ValueError(" ".join(faults))
    return written


def _check(agent: Agent, request: SessionRequest, mode: Mode | None) -> None:
    if mode and (reason := agent.controls.barred.get(mode)):
        raise Error(reason)
    names = Counter(name for tool in agent.tools() for name in (tool.name, *tool.aliases))
    if taken := [tool.name for tool in request.tools if names[tool.name] > 1]:
        raise ValueError(f"There is already a tool named {taken[0]!r}. Pass Tool(function, name=...) with another.")
