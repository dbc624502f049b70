"""Running hook commands: input on stdin, bounded output, and no process that outlives the session."""

import re
import sys
from collections.abc import Mapping
from pathlib import Path

import webencodings
from anyio.abc import TaskGroup

from acp_server.base.command_lines import shell_argv
from acp_server.base.processes import TooMuchOutputError, run_bounded
from acp_server.features.hooks.hook import HookError

MAX_OUTPUT_BYTES = 16_000_000
_NAMES = "GEMINI_PROJECT_DIR|GEMINI_CWD|GEMINI_PLANS_DIR|GEMINI_SESSION_ID|CLAUDE_PROJECT_DIR"
_QUOTED_OR_VARIABLE = re.compile(rf"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|(\$(?:{_NAMES})\b|\$\{{(?:{_NAMES})\}})""", re.S)


def with_variables_whole(line: str) -> str:
    """`$GEMINI_PROJECT_DIR/check.sh` is the documented spelling, and must work in a folder with a space in its name."""
    if sys.platform == "win32":
        return re.sub(rf"\$(?=(?:{_NAMES})\b)", "$env:", line) + "\nif ($LASTEXITCODE) { exit $LASTEXITCODE }"
    return _QUOTED_OR_VARIABLE.sub(lambda found: f'"{found[1]}"' if found[1] else found[0], line)


async def run_line(
    line: str, stdin: bytes, cwd: Path, env: Mapping[str, str], tasks: TaskGroup
) -> tuple[int, str, str]:
    """The exit code, stdout and stderr. What the command leaves running lasts until `tasks` is cancelled."""
    try:
        argv = shell_argv(with_variables_whole(line), env)
        done = await run_bounded(argv, stdin, cwd, env, MAX_OUTPUT_BYTES, leftovers=tasks)
    except (OSError, ValueError) as error:
        raise HookError(f"could not be started: {error}.") from None
    except TooMuchOutputError:
        raise HookError(f"was stopped: it wrote more than {MAX_OUTPUT_BYTES // 1_000_000} MB.") from None
    return done.code, webencodings.decode(done.stdout, "utf-8")[0], webencodings.decode(done.stderr, "utf-8")[0]
