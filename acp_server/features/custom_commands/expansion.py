"""Turning a custom command into a prompt. Every file that it reads and line that it runs passes the gate."""

import os
from collections.abc import Sequence
from pathlib import Path

from acp_server.agent.agent import Agent
from acp_server.agent.gate import run_call
from acp_server.agent.plugin import CommandError, Expansion
from acp_server.agent.prompt import expand
from acp_server.base.markdown import code
from acp_server.features.custom_commands.files import CustomCommand
from acp_server.features.custom_commands.quoting import ARGS, UnquotableError
from acp_server.features.custom_commands.template import FileBlock, ShellBlock
from acp_server.models.wire import Part


async def expand_command(agent: Agent, command: CustomCommand, arguments: str, roots: Sequence[Path]) -> Expansion:
    text, attached = "", Expansion()
    for segment in command.segments:
        match segment:
            case str():
                text += segment.replace(ARGS, arguments)
            case ShellBlock():
                content, more = await _output(agent, command, segment, arguments)
                text += content
                attached += more
            case FileBlock(name):
                content, more = await _content(agent, name.replace(ARGS, arguments), roots)
                text += content
                attached += more
    if arguments and not command.takes_arguments:
        text += f"\n\n/{command.name} {arguments}"
    if not text.strip():
        raise CommandError(f"`/{command.name}` came to an empty prompt. Add some words after its name.")
    mentioned = await expand(agent, [arguments])  # `@name` attaches a file here as in any prompt
    return Expansion([{"text": text}]) + attached + Expansion(mentioned.parts[1:], mentioned.seen)


async def _output(agent: Agent, command: CustomCommand, block: ShellBlock, arguments: str) -> tuple[str, Expansion]:
    """What takes the block's place, and the notes on the run, which follow the prompt."""
    try:
        line = block.given(arguments)
    except UnquotableError as error:
        raise CommandError(f"{command.path}: {error}.") from None
    result = await run_call(agent, "run_shell_command", {"command": line, "description": f"For /{command.name}"})
    if result.output is not None:
        notes = f"<notice>\nAbout the command {code(line)}:\n{result.notes}\n</notice>"
        return result.output, Expansion([{"text": notes}] if result.notes else [])
    if result.failed:
        raise CommandError(f"`/{command.name}` was not sent, since {code(line)} did not run. {result.text}")
    return result.text, Expansion()  # a hook has put another call's result in its place


async def _content(agent: Agent, name: str, roots: Sequence[Path]) -> tuple[str, Expansion]:
    workspace = agent.view.workspace
    here = workspace.resolve(name)
    path = next(filter(os.path.exists, [here, *(root / name for root in roots)]), here)
    if os.path.isdir(path):
        result = await run_call(agent, "read_many_files", {"include": [workspace.display(path)]}, quiet=True)
    else:
        result = await run_call(agent, "read_file", {"file_path": workspace.display(path)}, quiet=True)
    if result.failed:
        written = f"@{{{name}}}"
        agent.notice(f"{code(written)} was left as it is. {result.text}")
        return written, Expansion()
    return result.plain_text, Expansion([Part(inlineData=blob) for blob in result.media], result.seen)
