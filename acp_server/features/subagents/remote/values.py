"""A secret as a definition gives it: `$NAME`, `!command` or the text itself, with `$$` and `!!` as escapes."""

import anyio

from acp_server.features.hooks.hook import HookError
from acp_server.features.hooks.processes import Processes
from acp_server.features.mcp.link import McpContext
from acp_server.features.mcp.servers import ServerError

COMMAND_SECONDS = 60


async def resolve(written: str, context: McpContext) -> str:
    """Raises `ServerError`."""
    if written.startswith(("$$", "!!")):
        return written[1:]
    if written.startswith("!"):
        return await _output_of(written[1:], context)
    if not written.startswith("$"):
        return written
    name = written[1:].strip().removeprefix("{").removesuffix("}")
    if value := context.env.get(name, "").strip():
        return value
    raise ServerError(
        f"the variable {name[:100]} in its `auth` is not set; write `$$` for a value that starts with `$`"
    )


async def _output_of(line: str, context: McpContext) -> str:
    """Neither the line nor its output is quoted in an error, which the model reads."""
    fault, output = f"did not end in {COMMAND_SECONDS} seconds", ""
    async with anyio.create_task_group() as tasks:
        processes = Processes(tasks)
        try:
            with anyio.move_on_after(COMMAND_SECONDS):
                status, output, _ = await processes.run(line, b"", context.root, context.child_environment())
                fault = f"exited with {status}" if status else "" if output.strip() else "printed nothing"
        except HookError as error:
            fault = str(error).rstrip(".")
        finally:
            tasks.cancel_scope.cancel()
    if fault:
        raise ServerError(f"the command in its `auth` {fault}; run it in a terminal to see why")
    return output.strip()
