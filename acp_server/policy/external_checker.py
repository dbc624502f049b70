"""Running an external checker: one process a call, JSON in and JSON out. Anything but a clear answer denies.

What it reads and writes is version 1.0.0 of Gemini CLI's safety checker protocol.
"""

import json
import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import anyio
from pydantic import ValidationError

from acp_server.base.processes import TooMuchOutputError, run_bounded
from acp_server.base.redaction import Redactor
from acp_server.base.values import value_type
from acp_server.config.validation import CamelModel, explain
from acp_server.models.wire import Content, Json, text_in
from acp_server.policy.checking import CheckerSpec
from acp_server.policy.verdicts import Action, Decision, Verdict
from sandbox.programs import find_program

TIMEOUT_SECONDS = 30
MAX_OUTPUT_BYTES = 1_000_000
MAX_REASON_CHARACTERS = 2000


class CheckerAnswer(CamelModel):
    decision: Decision
    reason: str | None = None


def checker_input(spec: CheckerSpec, action: Action, roots: Sequence[Path], history: Sequence[Content]) -> Json:
    context = {
        "environment": {"cwd": str(roots[0]), "workspaces": [str(root) for root in roots]},
        "history": {"turns": _turns(history)},
    }
    return {
        "protocolVersion": "1.0.0",
        "toolCall": {"name": action.tool, "args": dict(action.args)},
        "context": {key: value for key, value in context.items() if key in (spec.required_context or context)},
        "config": dict(spec.config),
    }


def _turns(history: Sequence[Content]) -> list[Json]:
    """Each message to the model, with its reply. Tool results have no text, so they stay out."""
    turns: list[Json] = []
    for content in history:
        text = text_in(content["parts"])
        if content["role"] == "user":
            turns.append({"user": {"text": text}, "model": {}})
            continue
        if not turns or turns[-1]["model"]:
            turns.append({"user": {"text": ""}})
        calls = [part["functionCall"] for part in content["parts"] if "functionCall" in part]
        turns[-1]["model"] = {"text": text, "toolCalls": calls}
    return turns


@value_type
class CheckerContext:
    """What every checker of a session runs in. The functions are asked at each call."""

    folders: Sequence[Path]  # searched before PATH
    roots: Callable[[], Sequence[Path]]  # the first is the working directory
    history: Callable[[], Sequence[Content]]
    environment: Callable[[], Mapping[str, str]]  # already without secrets
    redactor: Redactor
    timeout: float = TIMEOUT_SECONDS


class _CheckerError(Exception):
    """The message goes on from the checker's name."""


@value_type
class ExternalChecker:
    spec: CheckerSpec
    context: CheckerContext

    async def check(self, action: Action) -> Verdict:
        try:
            answer = await self._ask(action)
        except _CheckerError as error:
            return self._verdict(Decision.DENY, str(error))
        if answer.decision is Decision.ALLOW:
            return Verdict(Decision.ALLOW)
        return self._verdict(answer.decision, f"says: {answer.reason or 'no reason given.'}")

    def _verdict(self, decision: Decision, words: str) -> Verdict:
        reason = self.context.redactor.hide(f"The safety checker {self.spec.name} {words}")
        return Verdict(decision, reason[:MAX_REASON_CHARACTERS])

    async def _ask(self, action: Action) -> CheckerAnswer:
        around = self.context
        roots, environment = around.roots(), around.environment()
        program = self._find(environment)
        # A TOML date in `config` goes as text.
        question = json.dumps(checker_input(self.spec, action, roots, around.history()), default=str)
        try:
            with anyio.fail_after(around.timeout):
                stdin = around.redactor.hide_known(question).encode()
                done = await run_bounded([program], stdin, roots[0], environment, MAX_OUTPUT_BYTES)
            if done.code:
                raise _CheckerError(f"exited with status {done.code}. {done.stderr.decode(errors='replace')}".strip())
            return CheckerAnswer.model_validate_json(done.stdout.removeprefix(b"\xef\xbb\xbf"))
        except TimeoutError:
            raise _CheckerError(f"gave no answer in {around.timeout:g} s.") from None
        except TooMuchOutputError:
            raise _CheckerError(f"printed more than {MAX_OUTPUT_BYTES:,} bytes.") from None
        except OSError as error:
            raise _CheckerError(f"could not be started: {program}: {error.strerror}.") from None
        except ValidationError as error:
            raise _CheckerError(f"did not print one JSON object with a decision ({explain(error)}).") from None

    def _find(self, environment: Mapping[str, str]) -> str:
        if not re.fullmatch(r"[a-z0-9-]+", self.spec.name):
            raise _CheckerError("has a name that cannot be used. Use lowercase letters, digits and hyphens.")
        for folder in [*self.context.folders, *map(Path, os.get_exec_path(environment))]:
            if program := find_program(os.path.join(folder, self.spec.name)):
                return program
        folders = " or ".join(map(str, self.context.folders))
        raise _CheckerError(f"was not found. Put an executable of that name in {folders}, or on PATH.")
