"""Keeps our own keys from the model, and keeps the model from writing the mask over them."""

import dataclasses
import json
from collections.abc import AsyncGenerator

from acp_server.agent.agent import Agent
from acp_server.agent.plugin import Call, Plugin
from acp_server.config.secrets import REDACTED, Redactor
from acp_server.conversations.display import Kind
from acp_server.models.memo import ContentMemo
from acp_server.models.wire import Content, Json, Model, Part, Request
from acp_server.tools.tool import ToolError
from acp_server.values import value_type


class SecretGuard(Plugin):
    """Works on whole requests, so it does not matter by which way a key got into one."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._masked = ContentMemo(self._masked_content)
        self._has_masked = False

    def around_model(self, agent: Agent, model: Model) -> Model:
        return _Guarded(self, model)

    async def before_call(self, agent: Agent, call: Call) -> None:
        is_models_edit = call.tool.kind is Kind.EDIT and not call.approved
        if self._has_masked and is_models_edit and REDACTED in json.dumps(call.args):
            raise ToolError(f"{REDACTED} stands for a secret that you were not shown. Use `replace` on text around it.")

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
        hidden = self._redactor.hide_known(text)
        self._has_masked |= hidden != text
        return hidden


@value_type
class _Guarded:
    guard: SecretGuard
    model: Model

    def stream(self, request: Request) -> AsyncGenerator[Json, None]:
        return self.model.stream(self.guard.mask(request))
