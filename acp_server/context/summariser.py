"""Asking a model to say a long text briefly."""

from dataclasses import dataclass
from importlib import resources

from acp_server.config.secrets import Redactor
from acp_server.conversations.sendable import valid_unicode
from acp_server.models.aside import ask_aside
from acp_server.models.wire import Model, Request


@dataclass(frozen=True)
class Summariser:
    """Both methods raise `ModelError`."""

    model: Model
    name: str
    redactor: Redactor

    async def conversation(self, transcript: str) -> str:
        return await self._ask("summary.md", f"<record>\n{transcript}\n</record>\n\nWrite the state snapshot.")

    async def output(self, text: str) -> str:
        return await self._ask("distil.md", f"<output>\n{text}\n</output>")

    async def _ask(self, prompt_file: str, material: str) -> str:
        system = (resources.files(__package__) / prompt_file).read_text(encoding="utf-8")
        text = valid_unicode(self.redactor.hide_known(material))
        reply = await ask_aside(self.model, Request(self.name, [{"role": "user", "parts": [{"text": text}]}], system))
        return valid_unicode(reply.text.strip())
