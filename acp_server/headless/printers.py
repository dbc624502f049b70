"""What goes to stdout, in each output format."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

from acp_server.agent.events import output_for_programs
from acp_server.agent.user import new_card_id
from acp_server.conversations.entries import CallFinished
from acp_server.headless import formats
from acp_server.headless.failures import Exit, Failure
from acp_server.headless.streams import Streams, plain
from acp_server.headless.usage import report_stats, stream_stats
from acp_server.models.stats import Stats
from acp_server.models.wire import FunctionCall

REFUSED = "INVALID_STREAM"  # Gemini CLI's name for a reply that the model withheld


@dataclass
class Outcome:
    """Filled in as the run goes, so that one that is cut short still has something to report."""

    session_id: str = ""
    response: str = ""
    stats: Stats = field(default_factory=Stats)
    warning: str = ""  # why the turn ended early, where that is no failure
    failure: Failure | None = None


class Printer:
    """Each method prints nothing until overridden."""

    def __init__(self, streams: Streams) -> None:
        self._streams = streams

    def start(self, session_id: str, model: str, prompt: str) -> None: ...

    def say(self, text: str) -> None: ...

    def calls(self, calls: Sequence[FunctionCall]) -> None:
        """All of one reply's, before any of them runs."""

    def result(self, result: CallFinished) -> None: ...

    def end(self, outcome: Outcome) -> None: ...


class TextPrinter(Printer):
    def say(self, text: str) -> None:
        self._streams.write(text)

    def calls(self, calls: Sequence[FunctionCall]) -> None:
        self._streams.end_line()

    def end(self, outcome: Outcome) -> None:
        self._streams.end_line()


class JsonPrinter(Printer):
    def end(self, outcome: Outcome) -> None:
        report: formats.Report = {"session_id": outcome.session_id} if outcome.session_id else {}
        failure = outcome.failure
        if not failure or failure.type == REFUSED or failure.exit_code == Exit.COST_LIMIT:
            report["response"], report["stats"] = outcome.response, report_stats(outcome.stats)
        if failure:
            report["error"] = {**_problem(failure), "code": failure.status or failure.exit_code}
        if outcome.warning:
            report["warnings"] = [plain(outcome.warning)]
        self._streams.write(json.dumps(report, indent=2) + "\n")


class StreamPrinter(Printer):
    def __init__(self, streams: Streams) -> None:
        super().__init__(streams)
        self._began = time.monotonic()
        self._unanswered: dict[int, str] = {}  # the ids of the last reply's calls, by place
        self._results: dict[int, CallFinished] = {}

    def start(self, session_id: str, model: str, prompt: str) -> None:
        self._print({"type": "init", "timestamp": _now(), "session_id": session_id, "model": model})
        self._print({"type": "message", "timestamp": _now(), "role": "user", "content": prompt})

    def say(self, text: str) -> None:
        self._print({"type": "message", "timestamp": _now(), "role": "assistant", "content": text, "delta": True})

    def calls(self, calls: Sequence[FunctionCall]) -> None:
        self._unanswered, self._results = {}, {}
        for index, call in enumerate(calls):
            name, args = call["name"], call.get("args")
            call_id = self._unanswered[index] = new_card_id(name)
            given = args if isinstance(args, dict) else {}
            self._print(
                {"type": "tool_use", "timestamp": _now(), "tool_name": name, "tool_id": call_id, "parameters": given}
            )

    def result(self, result: CallFinished) -> None:
        """In the order of the calls, though reads finish in any."""
        self._results[result.index] = result
        while (first := next(iter(self._unanswered), None)) is not None and first in self._results:
            self._print(_tool_result(self._unanswered.pop(first), self._results.pop(first)))

    def end(self, outcome: Outcome) -> None:
        failure, stats = outcome.failure, stream_stats(outcome.stats, time.monotonic() - self._began)
        if failure and failure.type != REFUSED:
            error = _problem(failure)
            self._print({"type": "result", "timestamp": _now(), "status": "error", "error": error, "stats": stats})
            return
        if message := plain(failure.message if failure else outcome.warning):
            severity: Literal["error", "warning"] = "error" if failure else "warning"
            self._print({"type": "error", "timestamp": _now(), "severity": severity, "message": message})
        self._print(
            {"type": "result", "timestamp": _now(), "status": "error" if failure else "success", "stats": stats}
        )

    def _print(self, event: formats.StreamEvent) -> None:
        self._streams.write(json.dumps(event, separators=(",", ":")) + "\n")


PRINTERS: dict[str, type[Printer]] = {"text": TextPrinter, "json": JsonPrinter, "stream-json": StreamPrinter}


def _tool_result(call_id: str, result: CallFinished) -> formats.ToolResultEvent:
    event: formats.ToolResultEvent = {
        "type": "tool_result",
        "timestamp": _now(),
        "tool_id": call_id,
        "status": "error" if result.failed else "success",
        "output": output_for_programs(result.card, result.text),
    }
    if result.failed:
        event["error"] = {"type": "TOOL_EXECUTION_ERROR", "message": result.text}
    return event


def _problem(failure: Failure) -> formats.Problem:
    return {"type": failure.type, "message": plain(failure.message)}


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
