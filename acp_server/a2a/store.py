"""Tasks that survive a restart: the SDK's store in memory, and a private file written at each change of state."""

import logging
import uuid
from collections.abc import Callable
from pathlib import Path

import anyio
from a2a.server.context import ServerCallContext
from a2a.server.tasks import InMemoryTaskStore
from a2a.types import Message, Part, Role, Task, TaskState
from google.protobuf.json_format import MessageToJson, Parse, ParseError

from acp_server.base.private_files import write_atomically

MAX_KEPT_TASKS = 1000
_UNFINISHED = (TaskState.TASK_STATE_SUBMITTED, TaskState.TASK_STATE_WORKING, TaskState.TASK_STATE_INPUT_REQUIRED)
_RESTARTED = "The server restarted before this task ended. Send any message on it to go on; approvals are asked again."

log = logging.getLogger(__name__)


class FileTaskStore(InMemoryTaskStore):
    def __init__(self, folder: Path, hide: Callable[[str], str]) -> None:
        super().__init__()
        self._folder, self._hide = folder, hide
        self._written: dict[str, TaskState] = {}  # the oldest first

    async def load(self) -> None:
        for task in await anyio.to_thread.run_sync(self._read_all):
            if task.status.state in _UNFINISHED:
                _mark_interrupted(task)
            self._written[task.id] = task.status.state
            await super().save(task, ServerCallContext())

    async def save(self, task: Task, context: ServerCallContext) -> None:
        await super().save(task, context)
        if self._written.get(task.id) == task.status.state:
            return
        self._written.pop(task.id, None)
        self._written[task.id] = task.status.state
        try:
            await anyio.to_thread.run_sync(self._write, task)
            if len(self._written) > MAX_KEPT_TASKS:
                finished = (name for name, state in self._written.items() if state not in _UNFINISHED)
                await self.delete(next(finished, next(iter(self._written))), context)
        except OSError as error:
            log.error("The task %s will not survive a restart: %s", task.id, error)

    async def delete(self, task_id: str, context: ServerCallContext) -> None:
        if self._written.pop(task_id, None) is not None:
            await super().delete(task_id, context)
            self._path(task_id).unlink(missing_ok=True)

    def _path(self, task_id: str) -> Path:
        return self._folder / f"{uuid.UUID(task_id)}.json"  # the SDK makes every id

    def _write(self, task: Task) -> None:
        text = self._hide(MessageToJson(task, indent=None, ensure_ascii=False))
        write_atomically(self._path(task.id), text.encode(), private=True)

    def _read_all(self) -> list[Task]:
        tasks = []
        for path in self._folder.glob("*.json"):
            try:
                task = Parse(path.read_bytes(), Task(), ignore_unknown_fields=True)
                if self._path(task.id) == path:
                    tasks.append(task)
            except (OSError, ParseError, ValueError):
                log.error("%s is not a task that can be read, and is skipped.", path)
        return sorted(tasks, key=lambda task: task.status.timestamp.ToNanoseconds())


def _mark_interrupted(task: Task) -> None:
    if task.status.HasField("message"):
        task.history.append(task.status.message)
    task.status.state = TaskState.TASK_STATE_INPUT_REQUIRED
    message = Message(message_id=str(uuid.uuid4()), role=Role.ROLE_AGENT, parts=[Part(text=_RESTARTED)])
    message.task_id, message.context_id = task.id, task.context_id
    task.status.message.CopyFrom(message)
