import io
import json
from dataclasses import dataclass
from pathlib import Path

import anyio
import pytest
from jsonschema import Draft202012Validator

from acp_server.app.host import LocalHost
from acp_server.cli.arguments import read_arguments, session_options
from acp_server.cli.script_run import ScriptRun
from acp_server.headless.streams import Streams

SCHEMAS = Path(__file__).parents[2] / "protocol-schemas"


def valid(text, schema):
    value = json.loads(text)
    Draft202012Validator(json.loads((SCHEMAS / f"headless-{schema}.schema.json").read_text())).validate(value)
    return value


class Terminal(io.StringIO):
    def isatty(self):
        return True


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def report(self):
        return valid(self.out, "report")

    @property
    def events(self):
        return [valid(line, "event") for line in self.out.splitlines()]


@pytest.fixture
def headless(project, env):
    """Runs a command line in this process. `stdin` is bytes, or a descriptor."""

    async def headless(*words, stdin=b"", watched=False):
        arguments, out, err = read_arguments(words), io.StringIO(), Terminal() if watched else io.StringIO()
        with project.write("~/piped", stdin if isinstance(stdin, bytes) else b"").open("rb") as piped:
            descriptor = piped.fileno() if isinstance(stdin, bytes) else stdin
            host, scope = LocalHost(session_options(arguments), owns_process=False), anyio.CancelScope()
            run = ScriptRun(arguments, host, Streams(out, err, scope.cancel), descriptor, scope)
            code = await run.exit_code(project.root)
        return Ran(code, out.getvalue(), err.getvalue())

    return headless
