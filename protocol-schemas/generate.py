"""Writes the JSON Schema of each format that acp-server defines. Run: uv run protocol-schemas/generate.py"""

import json
from pathlib import Path

from pydantic import BaseModel, RootModel
from pydantic.json_schema import GenerateJsonSchema

from acp_server.config.secret_variables import Secrets
from acp_server.config.settings import Settings
from acp_server.config.trust import TrustStore
from acp_server.conversations.records import Header, Record
from acp_server.features.extensions.manifest import Manifest
from acp_server.features.extensions.seals import Seal
from acp_server.features.shell.sandboxing.grants import SavedGrants
from acp_server.headless.schemas import HeadlessEvent, HeadlessReport
from acp_server.models.credentials import SignIn
from acp_server.policy.approvals import SavedApprovals
from acp_server.rpc.a2a import DataPart
from ide_companion.discovery import Announcement
from ide_companion.protocol import CompanionMessages


class LogLine(RootModel[Header | Record]):
    """One line of a conversation's log."""


FORMATS: dict[str, type[BaseModel]] = {
    "a2a-data": DataPart,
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
