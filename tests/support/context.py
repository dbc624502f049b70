"""The context plug-ins for an in-process `Chat`, and a tool with as much output as a test asks for."""

from acp_server.agent.tool import Invocation, Result, Tool
from acp_server.base.display import Kind
from acp_server.base.redaction import Redactor
from acp_server.config.settings import Settings
from acp_server.features.compression.archive import Archive
from acp_server.features.compression.budget import budget_from
from acp_server.features.compression.output_cap import OutputCap
from acp_server.features.compression.plugin import ContextWindow
from tests.support.gemini import call
from tests.support.inprocess import FILE_TOOLS, Chat

SECRET = "hunter2-hunter2-hunter2"


def output(name, characters):
    line = f"{name} output\n"
    return (line * (characters // len(line) + 1))[:characters]


def spill(name, characters, **more):
    return call("spill", name=name, characters=characters, **more)


class _Spill(Invocation):
    title = "Spill"

    def __init__(self, args, view):
        self._args = args

    async def run(self, context):
        media = [{"mimeType": "image/png", "data": "QUJD" * 30}] * self._args.get("images", 0)
        return Result(output(self._args["name"], self._args["characters"]), media=media)


SPILL = Tool("spill", Kind.READ, lambda: {"name": "spill"}, _Spill)


def chat_with_context(model, root, /, *plugins, tasks=None, **settings):
    """`settings` are as in `settings.json`. Full outputs go in `root / "scratch"`."""
    budget, redactor = budget_from(Settings.model_validate(settings)), Redactor()
    redactor.learn(SECRET)
    needs = (lambda: budget, Archive(root / "scratch", redactor), redactor)
    return Chat(model, root, *plugins, OutputCap(*needs), ContextWindow(*needs, tasks), tools=(*FILE_TOOLS, SPILL))
