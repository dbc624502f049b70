"""Asking a model to say a long text briefly."""

from importlib import resources

from acp_server.base.redaction import Redactor
from acp_server.base.values import value_type
from acp_server.conversations.sendable import valid_unicode
from acp_server.models.side_requests import ask_aside
from acp_server.models.wire import COMPRESSION, DISTILLATION, Model, Request


@value_type
class Summariser:
    """Both methods raise `ModelError`."""

    model: Model
    name: str
    redactor: Redactor

    async def conversation(self, transcript: str) -> str:
        material = f"<record>\n{transcript}\n</record>\n\nWrite the state snapshot."
        return await self._ask(COMPRESSION, "summary.md", material)

    async def output(self, text: str) -> str:
        return await self._ask(DISTILLATION, "distil.md", f"<output>\n{text}\n</output>")

    async def _ask(self, purpose: str, prompt_file: str, material: str) -> str:
        system = (resources.files(__package__) / prompt_file).read_text(encoding="utf-8")
        text = valid_unicode(self.redactor.hide_known(material))
        request = Request(self.name, [{"role": "user", "parts": [{"text": text}]}], system, purpose=purpose)
        reply = await ask_aside(self.model, request)
        return valid_unicode(reply.text.strip())
