"""A secret as a definition gives it: `$NAME`, `!command` or the text itself, with `$$` and `!!` as escapes."""

import anyio
import webencodings

from acp_server.base.command_lines import shell_argv
from acp_server.base.processes import TooMuchOutputError, run_bounded
from acp_server.features.mcp.context import McpContext
from acp_server.features.mcp.servers import ServerError

COMMAND_SECONDS = 60
_MAX_OUTPUT_BYTES = 16_000_000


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
    env, output = context.child_environment(), ""
    try:
        with anyio.fail_after(COMMAND_SECONDS):
            done = await run_bounded(shell_argv(line, env), b"", context.root, env, _MAX_OUTPUT_BYTES)
        output = webencodings.decode(done.stdout, "utf-8")[0]
        fault = f"exited with {done.code}" if done.code else "" if output.strip() else "printed nothing"
    except TimeoutError:
        fault = f"did not end in {COMMAND_SECONDS} seconds"
    except TooMuchOutputError:
        fault = f"was stopped: it wrote more than {_MAX_OUTPUT_BYTES // 1_000_000} MB"
    except (OSError, ValueError) as error:
        fault = f"could not be started: {error}"
    if fault:
        raise ServerError(f"the command in its `auth` {fault}; run it in a terminal to see why")
    return output.strip()
