"""Writes the JSON Schema of each format that acp-server defines. Run: uv run protocol-schemas/generate.py"""

import json
from pathlib import Path

from pydantic import BaseModel, Field, RootModel
from pydantic.json_schema import GenerateJsonSchema

from acp_server.acp.changes import Answered, AnswerParams, Listing, ListParams
from acp_server.acp.params import InSession
from acp_server.config.secret_variables import Secrets
from acp_server.config.settings import Settings
from acp_server.config.trust import TrustStore
from acp_server.conversations.records import Header, Record
from acp_server.features.extensions.manifest import Manifest
from acp_server.features.extensions.seals import Seal
from acp_server.features.shell.sandboxing.grants import SavedGrants
from acp_server.headless.formats import Report, StreamEvent
from acp_server.models.credentials import SignIn
from acp_server.policy.approvals import SavedApprovals
from acp_server.rpc.a2a import Answer, Approval, ToolCall
from ide_companion.discovery import Announcement
from ide_companion.protocol import (
    BufferState,
    Diagnostics,
    DiagnosticsParams,
    DirtyBuffers,
    EditParams,
    EditResult,
    FileParams,
    IdeContext,
    Nothing,
    SaveParams,
    SaveResult,
)


class LogLine(RootModel[Header | Record]):
    """One line of a conversation's log."""


class HeadlessReport(RootModel[Report]):
    """What `--output-format json` prints."""


class HeadlessEvent(RootModel[StreamEvent]):
    """Each line that `--output-format stream-json` prints."""


class DataPart(RootModel[Approval | Answer | ToolCall]):
    """The data parts of acp-server's A2A messages."""


class OpenDiffParams(FileParams):
    new_content: str


class DiffAccepted(FileParams):
    content: str


class CompanionMessages(BaseModel):
    """Each property is the payload of the notification, or the arguments or result of the tool, that it names."""

    context_update: IdeContext = Field(alias="ide/contextUpdate")
    diff_accepted: DiffAccepted = Field(alias="ide/diffAccepted")
    diff_rejected: FileParams = Field(alias="ide/diffRejected")
    open_diff: OpenDiffParams = Field(alias="openDiff.arguments")
    close_diff: FileParams = Field(alias="closeDiff.arguments")
    list_dirty_buffers: Nothing = Field(alias="listDirtyBuffers.arguments")
    dirty_buffers: DirtyBuffers = Field(alias="listDirtyBuffers.result")
    read_buffer: FileParams = Field(alias="readBuffer.arguments")
    buffer: BufferState = Field(alias="readBuffer.result")
    apply_edit: EditParams = Field(alias="applyEdit.arguments")
    edited: EditResult = Field(alias="applyEdit.result")
    save_buffer: SaveParams = Field(alias="saveBuffer.arguments")
    saved: SaveResult = Field(alias="saveBuffer.result")
    get_diagnostics: DiagnosticsParams = Field(alias="getDiagnostics.arguments")
    diagnostics: Diagnostics = Field(alias="getDiagnostics.result")


class ChangesMessages(BaseModel):
    """Each property is the params or the result of the method that it names, after `_acp-server/changes/`."""

    list_params: ListParams = Field(alias="list.params")
    list_result: Listing = Field(alias="list.result")
    keep_params: AnswerParams = Field(alias="keep.params")
    keep_result: Answered = Field(alias="keep.result")
    undo_params: AnswerParams = Field(alias="undo.params")
    undo_result: Answered = Field(alias="undo.result")
    updated_params: InSession = Field(alias="updated.params")


FORMATS: dict[str, type[BaseModel]] = {
    "a2a-data": DataPart,
    "acp-changes": ChangesMessages,
    "approvals": SavedApprovals,
    "grants": SavedGrants,
    "companion": CompanionMessages,
    "companion-discovery": Announcement,
    "conversation": LogLine,
    "credentials": SignIn,
    "extension-manifest": Manifest,
    "extension-seal": Seal,
    "extension-secrets": Secrets,
    "headless-event": HeadlessEvent,
    "headless-report": HeadlessReport,
    "settings": Settings,
    "trust": TrustStore,
}


def schemas() -> dict[str, str]:
    """The text of each schema, by file name."""
    return {f"{name}.schema.json": _render(model) for name, model in FORMATS.items()}


def _render(model: type[BaseModel]) -> str:
    schema = {"$schema": GenerateJsonSchema.schema_dialect, **model.model_json_schema()}
    return json.dumps(schema, indent=2, ensure_ascii=False) + "\n"


if __name__ == "__main__":
    for name, text in schemas().items():
        Path(__file__).with_name(name).write_text(text, encoding="utf-8", newline="\n")
