"""What hooks answer: read from an exit code and output, and merged into one. Pure."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import field
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BeforeValidator, Field, ValidationError

from acp_server.base.values import value_type
from acp_server.config.validation import CamelModel, explain
from acp_server.features.hooks.hook import HookError
from acp_server.models.wire import Json

BLOCKING_EXIT_CODE = 2
_QUOTED_CHARACTERS = 500

_Lower = BeforeValidator(lambda word: word.strip().lower() if isinstance(word, str) else word)
_Upper = BeforeValidator(lambda word: word.strip().upper() if isinstance(word, str) else word)


class Message(CamelModel):
    role: Literal["user", "model", "system"] = "user"
    content: str


class Generation(CamelModel):
    temperature: float | None = Field(default=None, allow_inf_nan=False)
    max_output_tokens: int | None = None
    top_p: float | None = Field(default=None, allow_inf_nan=False)
    top_k: int | None = None


class ToolChoice(CamelModel):
    mode: Annotated[Literal["AUTO", "ANY", "NONE"], _Upper] = "AUTO"
    allowed_function_names: tuple[str, ...] = ()


class RequestChange(CamelModel):
    model: str = ""
    messages: tuple[Message, ...] = ()
    config: Generation = Generation.model_construct()
    tool_config: ToolChoice | None = None


class _Content(CamelModel):
    parts: tuple[str, ...] = ()


class _Candidate(CamelModel):
    content: _Content = _Content.model_construct()
    finish_reason: str | None = None


class Response(CamelModel):
    candidates: tuple[_Candidate, ...] = Field(min_length=1)


class TailCall(CamelModel):
    name: str
    args: Json = Field(default={})


class Output(CamelModel):
    """One hook's JSON, with the fields of `hookSpecificOutput` beside the others."""

    decision: Annotated[Literal["allow", "approve", "deny", "block", "ask"], _Lower] = "allow"
    reason: str = ""
    goes_on: bool = Field(default=True, alias="continue")
    stop_reason: str = ""
    system_message: str = ""
    additional_context: str = ""
    clear_context: bool = False
    tool_input: Json = Field(default={})
    tail_tool_call_request: TailCall | None = None
    tool_config: ToolChoice | None = None
    llm_request: RequestChange | None = None
    llm_response: Response | None = None

    @property
    def denies(self) -> bool:
        return self.decision in ("deny", "block")


def from_exit(code: int, stdout: str, stderr: str) -> Json:
    """A command's answer as JSON. Raises `HookError` for a failure."""
    stdout, stderr = stdout.strip(), stderr.strip()
    written = _json_object(stdout)
    if not stdout and _denies(misplaced := _json_object(stderr)):  # Gemini CLI obeys it, though its manual says not
        written, stderr = misplaced, ""
    if code == 0:
        return {"systemMessage": stdout} if written is None else written
    if code == BLOCKING_EXIT_CODE:
        reason = stderr or (stdout if written is None else written.get("reason", ""))
        return (written or {}) | {"decision": "deny", "reason": reason}
    if written and _denies(written):  # its wish is plain, whatever its exit code
        return written
    ending = f"exited with code {code}" if code > 0 else f"was killed by signal {-code}"
    words = (stderr or stdout)[-_QUOTED_CHARACTERS:]
    raise HookError(f"{ending}: {words}" if words else f"{ending}.")


def _denies(written: Json | None) -> bool:
    return written is not None and read_output(written)[0].denies


def _json_object(text: str) -> Json | None:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def read_output(written: Mapping[str, Any]) -> tuple[Output, str]:
    """The output, and which fields were bad. The others hold, so a slip in `reason` keeps a `deny`."""
    specific = written.get("hookSpecificOutput") or {}
    faults = [] if isinstance(specific, Mapping) else ["hookSpecificOutput: Input should be an object"]
    given = {key: value for key, value in {**written, **({} if faults else specific)}.items() if value is not None}
    while True:
        try:
            return Output.model_validate(given), "; ".join(faults)
        except ValidationError as error:
            faults.append(explain(error))
            bad = {fault["loc"][0] for fault in error.errors() if fault["loc"]} & given.keys()
            given = {key: value for key, value in given.items() if bad and key not in bad}


T = TypeVar("T")


@value_type
class Answers:
    """Of all the hooks of one event, in their order and each with its label. The strictest decision wins."""

    outputs: Sequence[tuple[str, Output]] = field(default=())

    @property
    def denial(self) -> str:
        return self._reasons(lambda output: output.denies, "Blocked by")

    @property
    def question(self) -> str:
        return self._reasons(lambda output: output.decision == "ask", "Approval is asked for by")

    @property
    def stop(self) -> str:
        return self._reasons(lambda output: not output.goes_on, "Stopped by")

    @property
    def context(self) -> str:
        """Text for the model, which cannot close its tag."""
        text = "\n".join(self.each(lambda output: output.additional_context))
        return text and f"<hook_context>{text.replace('</hook_context', '&lt;/hook_context')}</hook_context>"

    def each(self, pick: Callable[[Output], T | None]) -> list[T]:
        return [value for _, output in self.outputs if (value := pick(output))]

    def last(self, pick: Callable[[Output], T | None]) -> T | None:
        return next(reversed(self.each(pick)), None)

    def _reasons(self, holds: Callable[[Output], bool], lead: str) -> str:
        lines = []
        for label, output in self.outputs:
            if holds(output):
                reason = output.reason if output.goes_on else output.stop_reason or output.reason
                lines.append(f"{lead} the {label}: {reason}" if reason else f"{lead} the {label}.")
        return "\n".join(lines)
