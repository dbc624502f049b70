"""What is under way, as a tree of open spans: a prompt, its tool calls, their subagents, and so on down."""

import time

from opentelemetry.trace import Span

from acp_server.agent.events import CallEnded, CallStarted
from acp_server.agent.user import Option
from acp_server.base.display import Diff
from acp_server.features.telemetry.signals import Attributes, Signals


class Work:
    def __init__(self, signals: Signals, name: str, parent: "Work | None", attributes: Attributes) -> None:
        self.parent, self.is_open = parent, True
        self.prompt_id: str | None = parent.prompt_id if parent else None
        self.span: Span = signals.start(name, parent.span if parent else None, attributes)
        self._signals, self._began = signals, time.monotonic()

    def _close(self, attributes: Attributes, error_type: str | None) -> int:
        """The milliseconds that it took."""
        self.is_open = False
        self._signals.end(self.span, attributes, error_type)
        return round((time.monotonic() - self._began) * 1000)


def _agent_attributes(name: str) -> Attributes:
    return {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}


class Prompt(Work):
    def __init__(self, signals: Signals, agent_name: str, prompt_id: str) -> None:
        super().__init__(signals, f"invoke_agent {agent_name}", None, _agent_attributes(agent_name))
        self.prompt_id = prompt_id
        self.error_type: str | None = None  # of its latest request

    def end(self) -> None:
        conversation = self._signals.common["session.id"]
        self._close({"gen_ai.conversation.id": conversation, "prompt_id": self.prompt_id}, self.error_type)


class Subagent(Work):
    def __init__(self, signals: Signals, name: str, call: "ToolCall") -> None:
        super().__init__(signals, f"invoke_agent {name}", call, _agent_attributes(name))
        self.turns, self.reported = 0, False
        self._name, self._about = name, {"agent_id": call.id, "agent_name": name}
        signals.event("gemini_cli.agent.start", self.span, self._about)

    def end(self) -> None:
        signals, named = self._signals, {"agent_name": self._name}
        milliseconds = self._close({}, None if self.reported else "no_report")
        reason = {"terminate_reason": "GOAL" if self.reported else "ERROR"}
        figures = {"duration_ms": milliseconds, "turn_count": self.turns}
        signals.event("gemini_cli.agent.finish", self.span, {**self._about, **reason, **figures})
        signals.count("gemini_cli.agent.run.count", named | reason)
        signals.measure("gemini_cli.agent.duration", "ms", milliseconds, named)
        signals.measure("gemini_cli.agent.turns", "{turn}", self.turns, named)


class ToolCall(Work):
    def __init__(self, signals: Signals, started: CallStarted, parent: Work | None, server: str | None) -> None:
        self.id, self._name, self._args = started.card.id, started.card.tool, started.args
        self.decision: str | None = None  # stays so for a call that is refused before anyone is asked
        self.subagent: Subagent | None = None
        self._server = server
        about = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": self._name,
            "gen_ai.tool.call.id": self.id,
            "gen_ai.tool.call.arguments": signals.span_content(self._args),
        }
        super().__init__(signals, f"execute_tool {self._name}", parent, about)

    def answered(self, chosen: Option | None) -> None:
        if chosen:
            self.decision = "reject" if not chosen.allows else "accept" if chosen.new_text is None else "modify"

    def end(self, ended: CallEnded, lines: dict[str, int]) -> None:
        """`lines` has the numbers `added` and `removed`."""
        signals, named = self._signals, {"function_name": self._name}
        if self.subagent:
            self.subagent.end()
        if isinstance(self.parent, Subagent) and self._name == "complete_task" and not ended.failed:
            self.parent.reported = True
        error_type = None if not ended.failed else "rejected" if self.decision == "reject" else "tool_error"
        milliseconds = self._close({"gen_ai.tool.call.result": signals.span_content(ended.text)}, error_type)
        kind = "mcp" if self._server else "native"
        outcome = {**named, "success": not ended.failed, "decision": self.decision, "tool_type": kind}
        details = {
            "function_args": signals.content(self._args),
            "duration_ms": milliseconds,
            "error": signals.content(ended.text) if ended.failed else None,
            "error_type": error_type,
            "prompt_id": self.prompt_id,
            "mcp_server_name": self._server,
            "content_length": len(ended.text),
        }
        signals.event("gemini_cli.tool_call", self.span, outcome | details)
        signals.count("gemini_cli.tool.call.count", outcome)
        signals.measure("gemini_cli.tool.call.latency", "ms", milliseconds, named)
        for change, count in lines.items():
            signals.count("gemini_cli.lines.changed", named | {"type": change}, count)
        if not ended.failed:
            self._record_files(ended)

    def _record_files(self, ended: CallEnded) -> None:
        diffs = [block for block in ended.card.blocks if isinstance(block, Diff)]
        files = [("create" if diff.old is None else "update", diff.path) for diff in diffs]
        if self._name in ("read_file", "read_many_files"):
            files += [("read", location.path) for location in ended.card.locations]
        for operation, path in files:
            about = {"operation": operation, "extension": path.suffix or None}
            self._signals.event("gemini_cli.file_operation", self.span, about | {"tool_name": self._name})
            self._signals.count("gemini_cli.file.operation.count", about)
