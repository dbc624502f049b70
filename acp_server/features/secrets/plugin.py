"""Keeps known secrets from the model, and keeps the model from writing the mask over them."""

import dataclasses
import json
from collections.abc import AsyncGenerator

from acp_server.agent.agent import Agent
from acp_server.agent.plugin import Call, Plugin
from acp_server.agent.services import Services
from acp_server.agent.tool import Result, ToolError
from acp_server.base.display import Kind
from acp_server.base.redaction import REDACTED, Redactor
from acp_server.base.values import value_type
from acp_server.config.secret_files import MASKED_NOTE
from acp_server.features.secrets.finder import SecretFinder
from acp_server.models.memo import ContentMemo
from acp_server.models.wire import Content, Json, Model, Part, Request
from acp_server.policy.tool_names import READ_FILE


class SecretGuard(Plugin):
    """Works on whole requests, so it does not matter by which way a key got into one."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._masked = ContentMemo(self._masked_content)
        self._has_masked = False
        self._shown: set[str] = set()  # with the user's leave, and for this session only

    def around_model(self, agent: Agent, model: Model) -> Model:
        return _Guarded(self, model)

    async def before_call(self, agent: Agent, call: Call) -> None:
        if call.tool.kind is not Kind.EDIT or call.approved or REDACTED not in json.dumps(call.args):
            return
        workspace, paths = agent.view.workspace, call.invocation.paths
        if call.tool.edits_by_path:
            parts = (await call.invocation.reach()).equivalents
            paths = [path for part in parts if REDACTED in json.dumps(part.args) for path in part.paths]
        if paths and all(map(workspace.secret_files.secrecy, paths)):
            return  # there the edit itself tells a mask that it quotes from one that it writes
        # A conversation that was loaded has the masks in its log already.
        files = (await workspace.reader.snapshots(paths)).values()
        if self._has_masked or any(self._redactor.found_in(file.text or "") for file in files):
            raise ToolError(f"{REDACTED} stands for a secret that you were not shown. Edit the text around it.")

    async def after_call(self, agent: Agent, call: Call, result: Result) -> Result:
        if call.tool.name == READ_FILE and (await call.invocation.reach()).secrets:
            self._shown |= self._redactor.found_in(result.text)
        return result

    def mask(self, request: Request) -> Request:
        contents = self._masked.map(request.contents)
        return dataclasses.replace(request, contents=contents, system=self._hide(request.system))

    def _masked_content(self, content: Content) -> Content:
        if content["role"] == "model":
            return content
        return {"role": "user", "parts": [self._masked_part(part) for part in content["parts"]]}

    def _masked_part(self, part: Part) -> Part:
        if "text" in part:
            return {"text": self._hide(part["text"])}
        if response := part.get("functionResponse"):
            texts = {key: self._hide(text) for key, text in response["response"].items()}
            return {"functionResponse": response | {"response": texts}}
        return part

    def _hide(self, text: str) -> str:
        hidden = self._redactor.hide_known(text, but=self._shown)
        self._has_masked |= hidden != text or MASKED_NOTE in text
        return hidden


@value_type
class _Guarded:
    guard: SecretGuard
    model: Model

    def stream(self, request: Request) -> AsyncGenerator[Json, None]:
        return self.model.stream(self.guard.mask(request))


def build(services: Services) -> list[Plugin]:
    return [SecretGuard(services.redactor), SecretFinder(services.agent.view.workspace, services.redactor)]
