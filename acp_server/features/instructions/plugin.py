"""Context files: in the system prompt, or when a tool first touches their folder. Answers `/memory` and `/init`."""

from collections.abc import Callable, Iterable, Sequence
from importlib import resources
from pathlib import Path

from acp_server.agent.agent import Agent
from acp_server.agent.plugin import Call, Command, CommandError, Expansion, Plugin
from acp_server.agent.services import Services
from acp_server.agent.tool import Result
from acp_server.base.markdown import code, fenced, inert
from acp_server.base.told import Told
from acp_server.config.paths import gemini_dir
from acp_server.conversations.history import holds
from acp_server.features.instructions.discovery import Layout, Source
from acp_server.features.instructions.reading import ContextFile, Reader
from acp_server.features.instructions.system_prompt import SystemPrompt

# The last three are auto-memory's commands, whose names have two words.
_CHOICES = ("show", "list", "reload", "inbox", "accept", "dismiss")


class _Touched(list[Path]):
    """What an agent's calls have reached since its last step."""


class InstructionsPlugin(Plugin):
    def __init__(self, layout: Callable[[], Layout]) -> None:
        self._layout = layout
        self._told = Told()
        self._joined: dict[Path, None] = {}  # in the order of joining

    def commands(self) -> Sequence[Command]:
        return [
            Command("memory", "Show the context files that the model gets", self._memory, ", ".join(_CHOICES)),
            Command("init", "Write a context file for this project", self._init),
        ]

    async def instructions(self, agent: Agent) -> str:
        layout = self._layout()
        files = await self._read(agent, layout.standing())
        remembering = (
            "# Lasting facts\nWhen asked to remember something, add a short line to "
            f"{layout.file_for(layout.roots[0])} (this project, shared with the team) or to "
            f"{layout.file_for(gemini_dir())} (the user, in every project)."
        )
        return "\n\n".join([remembering, *(file.section for file in files)])

    async def after_call(self, agent: Agent, call: Call, result: Result) -> Result:
        agent.state[_Touched].extend(call.invocation.paths)
        return result

    async def before_step(self, agent: Agent) -> None:
        """Send touched folders' files as a notice: a tool's result is data, and may be cut."""
        if not (touched := agent.state[_Touched]):
            return
        layout = self._layout()
        folders = dict.fromkeys(path if layout.tree.is_dir(path) else path.parent for path in touched)
        touched.clear()
        folders.pop(layout.roots[0], None)
        near = {source.path: source for folder in folders for source in layout.near(folder)}
        for standing in layout.standing() if near else ():
            near.pop(standing.path, None)
        for path, source in near.items():
            for file in await self._read(agent, [source]):
                self._joined[path] = None
                if not holds(agent.conversation.contents, f"\n{file.text}\n</notice>"):
                    agent.remind(f"For work in {path.parent} and below:\n{file.section}")

    async def _read(self, agent: Agent, sources: Iterable[Source]) -> list[ContextFile]:
        reader = _reader(agent)
        files = await reader.read(sources)
        for problem in filter(self._told.is_new, reader.problems):
            agent.notice(problem)
        return files

    async def _memory(self, agent: Agent, typed: str) -> str:
        word = typed.partition(" ")[0]
        match word.lower():
            case "show":
                return await self._report(agent, lambda file: f"{code(file.name)}\n{fenced(file.text, 'markdown')}\n")
            case "" | "list" | "reload" | "refresh":
                return await self._report(agent, _with_imports)
        raise CommandError(f"There is no choice {code(word[:100])}. Use {', '.join(map(code, _CHOICES))}.")

    async def _report(self, agent: Agent, describe: Callable[[ContextFile], str]) -> str:
        layout, reader = self._layout(), _reader(agent)
        joined = (source for path in self._joined for source in layout.near(path.parent) if source.path == path)
        files = await reader.read([*layout.standing(), *joined])
        listing = "\n".join(map(describe, files)) or "There are no context files. `/init` writes one."
        distrust = ["This folder is marked as not trusted, so its own are left out."] if layout.distrusted else []
        return "\n\n".join([listing, *distrust, *map(inert, reader.problems)])

    async def _init(self, agent: Agent, wishes: str) -> Expansion:
        layout = self._layout()
        prompt = (resources.files(__package__) / "init.md").read_text(encoding="utf-8")
        name = agent.view.workspace.display(layout.file_for(layout.roots[0]))
        return Expansion([{"text": f"{prompt.format(file=name)}\n{wishes}".strip()}])


def _with_imports(file: ContextFile) -> str:
    return "\n".join(f"{'  ' * depth}- {code(name)}" for depth, name in [(0, file.name), *file.imported])


def _reader(agent: Agent) -> Reader:
    return Reader(agent.view.workspace, agent.withholds)


def build(services: Services) -> list[Plugin]:
    def layout() -> Layout:
        trust = services.configuration.snapshot.trust
        return Layout(
            services.configuration.settings.context,
            services.places.roots,
            trusted=trust.trusted,
            tree=services.agent.view.workspace.tree,
            distrusted=bool(trust.source) and not trust.trusted,
            from_extensions=[
                Source(file, [each.path]) for each in services.extensions() for file in each.context_files
            ],
        )

    return [SystemPrompt(services.configuration.env), InstructionsPlugin(layout)]
