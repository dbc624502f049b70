"""`/help`, `/about` and `/tools`, and the facts from other features that the reporting commands show."""

import platform
from collections.abc import Awaitable, Callable, Mapping

from acp_server import NAME, VERSION
from acp_server.agent.agent import Agent
from acp_server.agent.plugin import Command, CommandError, Plugin, Toolbox
from acp_server.agent.services import Services
from acp_server.agent.tool import Tool
from acp_server.base.markdown import code, inert, table
from acp_server.config.overview import rows
from acp_server.config.paths import log_dir
from acp_server.features.info.auth import auth_command
from acp_server.features.info.bug import bug_command
from acp_server.features.info.stats import Statistics
from acp_server.models.catalog import AUTO, resolve_model
from acp_server.policy.modes import LABELS

_TIPS = "Mention a file with `@path`, or some of its lines with `@path:10-20`. There is no need to save first."


def about_commands(facts: Callable[[], Awaitable[Mapping[str, str]]]) -> list[Command]:
    """`facts` gives more rows for `/about`, as plain text."""

    async def about(agent: Agent, rest: str) -> str:
        model = agent.controls.available_models.meant(agent.controls.model)
        rows = {
            "Model": AUTO if model == AUTO else resolve_model(model),
            "Mode": LABELS[agent.controls.mode][0],
            "Folder": str(agent.view.workspace.root),
            **await facts(),
            "System": f"{platform.system()}, Python {platform.python_version()}",
        }
        return table([NAME, VERSION], [(name, inert(value)) for name, value in rows.items()])

    return [
        Command("help", "List the commands, or explain one", _help, "[name]"),
        Command("about", "Show the version, model and access in use", about),
        Command("tools", "List the tools that the model can use", _tools),
    ]


async def _help(agent: Agent, rest: str) -> str:
    commands = agent.commands()
    if name := rest.removeprefix("/"):
        if not (command := commands.get(name)):
            raise CommandError(f"There is no command {code(f'/{name[:100]}')}. `/help` lists them.")
        return _line(f"{command.name} {command.hint}".strip(), command)
    lines = [f"- {_line(name, command)}" for name, command in commands.items() if command.listed]
    others = [code(f"/{name}") for name, command in commands.items() if not command.listed and " " not in name]
    more = f", or what does the job of Gemini CLI's {', '.join(others)}" if others else ""
    return "\n".join([*lines, "", _TIPS, "", f"`/help NAME` shows what may follow a command{more}."])


def _line(usage: str, command: Command) -> str:
    return f"{code(f'/{usage}')}: {inert(command.description)}"


async def _tools(agent: Agent, rest: str) -> str:
    offered = {tool.name for tool in agent.offered_tools()}
    tools = (tool for tool in agent.available_tools() if tool.name in offered or tool.mcp_server)  # loaded or not
    usable = [tool for tool in tools if not agent.is_denied(tool)]
    return table(["Tool", "What it does"], [(code(tool.name), inert(_summary(tool))) for tool in usable])


def _summary(tool: Tool) -> str:
    description: str = tool.declare().get("description", "")
    return description.partition("\n")[0].partition(". ")[0].removesuffix(".")[:200]


def build(services: Services) -> list[Plugin]:
    async def facts() -> dict[str, str]:
        of_features = {name: value for source in services.facts for name, value in (await source()).items()}
        editor = services.request.client or "none"
        return {"Access": services.models.describe(), **of_features, "Editor": editor, "Logs": str(log_dir())}

    def settings() -> list[str]:
        given = [row for row in rows(services.configuration) if row.source != "default"]
        return [*(f"{row.name} = {row.value} ({row.source})" for row in given), *services.configuration.problems]

    bug = bug_command(facts, settings, services.redactor.hide)
    commands = [*about_commands(facts), auth_command(services.models), bug]
    return [Toolbox(commands=commands), Statistics(services.model.stats)]
