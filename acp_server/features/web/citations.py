"""Lists, under an answer, the sources that the API says it quotes."""

import contextlib
from collections.abc import AsyncGenerator

from acp_server.agent.agent import Agent
from acp_server.agent.plugin import Plugin
from acp_server.base.markdown import code
from acp_server.base.values import value_type
from acp_server.features.web.sources import Source, cited_sources
from acp_server.models.wire import Json, Model, Request


class Citations(Plugin):
    def __init__(self) -> None:
        self._cited: list[Source] = []

    def around_model(self, agent: Agent, model: Model) -> Model:
        return model if agent.name else _Noting(model, self._cited)  # the user does not read a subagent's words

    def after_prompt(self, agent: Agent) -> None:
        lines = dict.fromkeys(map(_line, self._cited))
        self._cited.clear()
        if lines:
            agent.notice("\n".join(["Citations:", *lines]))


def _line(source: Source) -> str:
    """A notice can hold no Markdown link, so the URL stands bare."""
    words = [source.title and code(source.title), source.link or (source.uri and code(source.uri))]
    return " ".join(["-", *filter(None, words)])


@value_type
class _Noting:
    model: Model
    cited: list[Source]

    async def stream(self, request: Request) -> AsyncGenerator[Json, None]:
        found: list[Source] = []
        async with contextlib.aclosing(self.model.stream(request)) as chunks:
            async for chunk in chunks:
                found += cited_sources(chunk)
                yield chunk
        self.cited.extend(found)  # not reached by an attempt that failed
