"""What the model and the user are shown of a command, while it runs and once it is over."""

from collections.abc import Sequence

import anyio

from acp_server.agent.tool import Result, Show
from acp_server.base.display import Block, Markdown, Terminal, Verbatim
from acp_server.base.values import value_type
from acp_server.features.shell.output import Output
from acp_server.features.shell.process import Process
from acp_server.features.shell.shell import Job
from acp_server.features.shell.unsaved.overlay import Rewrite

_LIVE_INTERVAL_SECONDS = 0.15
_LIVE_LINES = 40
_LEFTOVERS = "Processes that it left running were ended. Use is_background to keep one alive."


@value_type
class CommandResult(Result):
    rewrites: Sequence[Rewrite] = ()  # the command's changes to files with unsaved text, still to be written
    job: Process | None = None  # the background job that it started


def result_of(job: Job, rewrites: Sequence[Rewrite] = ()) -> Result:
    process = job.process
    output, ending = process.output.text(), process.ending
    process.is_end_told = ending is not None
    status = str(ending or f"Running in the background, with pid {process.pid}.")
    lines = [f"Output:\n{output}" if output else "No output.", status]

    blocks: list[Block] = []
    if process.terminal is not None:
        blocks.append(Terminal(process.terminal, output))
    elif output:
        blocks.append(Verbatim(output))
    if not (process.terminal is not None and ending and ending.succeeded):  # an editor's terminal says so itself
        blocks.append(Markdown(status))
    failed = bool(ending and not ending.succeeded)
    printed = "\n".join(filter(None, [output, status])) if failed else output
    started = process if job.command.is_background else None
    result = CommandResult("\n".join(lines), blocks, failed=failed, output=printed, rewrites=rewrites, job=started)
    return result.with_notes([_LEFTOVERS] if ending and ending.leftovers else [])


async def stream(output: Output, show: Show) -> None:
    shown = 0
    while True:
        await anyio.sleep(_LIVE_INTERVAL_SECONDS)
        if output.size != shown:
            shown = output.size
            show([Verbatim(output.last_lines(_LIVE_LINES))])
