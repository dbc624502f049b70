"""Commands and background jobs."""

from acp_server.agent.agent import Agent
from acp_server.agent.plugin import Command, Plugin, Toolbox
from acp_server.cli.wiring.parts import Parts
from acp_server.tools.shell import Shell, ShellOptions, describe_jobs, shell_tools


def shell_plugins(parts: Parts) -> list[Plugin]:
    def options() -> ShellOptions:
        settings = parts.configuration.settings
        redaction = settings.security.environment_variable_redaction
        return ShellOptions(
            settings.tools.shell.inactivity_timeout, redaction.enabled, redaction.allowed, redaction.blocked
        )

    shell = Shell(parts.tasks, parts.opening.terminal, parts.env, parts.scratch, options)

    async def jobs(agent: Agent, rest: str) -> str:
        return describe_jobs(shell)

    return [Toolbox(shell_tools(shell), [Command("shells", "List the background jobs", jobs)])]
