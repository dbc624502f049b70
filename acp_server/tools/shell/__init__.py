"""Shell commands and background jobs, in the editor's terminal where there is one."""

from acp_server.tools.shell.command_tool import command_tool
from acp_server.tools.shell.job_tools import describe_jobs, job_tools
from acp_server.tools.shell.options import ShellOptions
from acp_server.tools.shell.sandboxing import Sandbox
from acp_server.tools.shell.shell import Shell
from acp_server.tools.tool import Tool

__all__ = ["Sandbox", "Shell", "ShellOptions", "describe_jobs", "shell_tools"]


def shell_tools(shell: Shell) -> list[Tool]:
    return [command_tool(shell), *job_tools(shell)]
