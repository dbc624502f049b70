"""What a remote agent has said so far, folded from its events. Pure."""

import contextlib
import json
from collections.abc import Iterable
from typing import TypeVar

from a2a.helpers import get_data_parts
from a2a.types import Message, Part, StreamResponse, Task, TaskState, TaskStatus
from pydantic import BaseModel, ValidationError

from acp_server.rpc.a2a import MAX_CHOICES, Approval

M = TypeVar("M", bound=BaseModel)
_RECENT_CHUNKS = 50
_BUSY = (TaskState.TASK_STATE_UNSPECIFIED, TaskState.TASK_STATE_SUBMITTED, TaskState.TASK_STATE_WORKING)
_WAITING = (TaskState.TASK_STATE_INPUT_REQUIRED, TaskState.TASK_STATE_AUTH_REQUIRED)


class RemoteTask:
    def __init__(self, context_id: str = "", task_id: str = "") -> None:
        self.context_id, self.task_id = context_id, task_id
        self.status = TaskStatus()
        self._artifacts: dict[str, list[str]] = {}
        self._remarks: dict[str, str] = {}  # by message

    @property
    def busy(self) -> bool:
        return self.status.state in _BUSY

    @property
    def waiting(self) -> bool:
        return self.status.state in _WAITING

    @property
    def text(self) -> str:
        """Remarks made while working count only if there is no artifact: some agents answer in no other way."""
        artifacts = ["".join(pieces) for pieces in self._artifacts.values()]
        remarks = [text_of(self.status.message.parts)] if artifacts else list(self._remarks.values())
        return "\n\n".join(filter(None, map(str.strip, [*artifacts, *remarks])))

    @property
    def latest_words(self) -> str:
        """The last line of the artifact that was begun last."""
        pieces = next(reversed(self._artifacts.values()), [])
        return "".join(pieces[-_RECENT_CHUNKS:]).strip().rpartition("\n")[2]

    def take(self, event: StreamResponse) -> None:
        match event.WhichOneof("payload"):
            case "task":
                self.take_task(event.task)
            case "message":
                self.context_id = event.message.context_id or self.context_id
                self._set_status(TaskStatus(state=TaskState.TASK_STATE_COMPLETED, message=event.message))
            case "status_update":
                self.context_id, self.task_id = event.status_update.context_id, event.status_update.task_id
                self._set_status(event.status_update.status)
            case "artifact_update":
                artifact = event.artifact_update.artifact
                if not event.artifact_update.append:
                    self._artifacts[artifact.artifact_id] = []
                self._artifacts.setdefault(artifact.artifact_id, []).append(text_of(artifact.parts))

    def take_task(self, task: Task) -> None:
        self.context_id, self.task_id = task.context_id, task.id
        self._artifacts |= {artifact.artifact_id: [text_of(artifact.parts)] for artifact in task.artifacts}
        self._set_status(task.status)

    def _set_status(self, status: TaskStatus) -> None:
        self.status = status
        words = [part for part in status.message.parts if part.HasField("text") or not self.busy]
        is_approval = data_in(status.message, Approval) or has_too_many_choices(status.message)
        if words and not is_approval:  # which is the user's to see, and not the model's
            self._remarks[status.message.message_id] = text_of(words)


def data_in(message: Message, model: type[M]) -> M | None:
    for data in get_data_parts(message.parts):
        with contextlib.suppress(ValidationError):
            return model.model_validate(data)
    return None


def has_too_many_choices(message: Message) -> bool:
    for data in get_data_parts(message.parts):
        match data:
            case {"type": "approval", "options": list(options)} if len(options) > MAX_CHOICES:
                return True
    return False


def text_of(parts: Iterable[Part]) -> str:
    return "".join(map(_text, parts))


def _text(part: Part) -> str:
    match part.WhichOneof("content"):
        case "data":
            return f"\n{json.dumps(get_data_parts([part])[0], ensure_ascii=False)}\n"
        case "url":
            return f"\n[File {part.filename or 'without a name'}: {part.url}]\n"
        case "raw" if part.media_type.startswith(("text/", "application/json")):
            return f"\n{part.raw.decode('utf-8-sig', errors='replace')}\n"
        case "raw":
            return f"\n[File {part.filename or 'without a name'}: {len(part.raw)} bytes, not shown]\n"
    return str(part.text)
