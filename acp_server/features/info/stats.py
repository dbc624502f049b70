"""Counts tool calls and changed lines beside the meter's requests, and shows them all in `/stats`."""

import time
from collections import Counter
from collections.abc import Sequence

import anyio

from acp_server.agent.agent import Agent
from acp_server.agent.plugin import Call, Command, CommandError, Plugin
from acp_server.agent.tool import Result
from acp_server.base.display import Diff
from acp_server.base.markdown import code, table
from acp_server.conversations.recent_steps import steps_in
from acp_server.models.stats import RequestStats, Stats, in_dollars, total
from acp_server.workspace.merge import text_changes

_THREAD_FROM_CHARACTERS = 100_000


class _Ended(Counter[str]):
    """An agent's calls that have got to `after_call` since the prompt began, by tool."""


class _Clock:
    began = 0.0


class Statistics(Plugin):
    def __init__(self, stats: Stats) -> None:
        self._stats = stats
        self._working: list[tuple[Agent, int]] = []  # on this prompt, each with the place in its log where it began

    def commands(self) -> Sequence[Command]:
        return [
            Command("stats", "Show this session's requests, tokens, cost and tool calls", self._show, "[model|tools]")
        ]

    async def before_step(self, agent: Agent) -> None:
        if all(agent is not each for each, _ in self._working):
            self._working.append((agent, len(agent.conversation.entries)))

    async def before_call(self, agent: Agent, call: Call) -> None:
        call.state[_Clock].began = time.monotonic()

    async def after_call(self, agent: Agent, call: Call, result: Result) -> Result:
        if call.chain[0].by_model:  # and not the user's, such as an @-mention
            row = self._stats.of_tool(call.tool.name)
            agent.state[_Ended][call.tool.name] += call.by_model
            row.seconds += time.monotonic() - call.state[_Clock].began
            row.failed += result.failed
            row.succeeded += not result.failed
            for block in result.blocks:
                if isinstance(block, Diff) and not result.failed:
                    await self._count_lines(block)
        return result

    def after_prompt(self, agent: Agent) -> None:
        while self._working:
            self._count_stopped(*self._working.pop())

    def _count_stopped(self, agent: Agent, start: int) -> None:
        """Count the calls that never got to `after_call`."""
        asked = [call["name"] for step in steps_in(agent.conversation.entries[start:]) for call, _ in step.calls]
        ended = agent.state[_Ended]
        if len(asked) > ended.total():
            names = {alias: tool.name for tool in agent.tools() for alias in tool.aliases}
            for name, count in (Counter(names.get(name, name[:100]) for name in asked) - ended).items():
                self._stats.of_tool(name).stopped += count
        ended.clear()

    async def _count_lines(self, diff: Diff) -> None:
        is_large = len(diff.old or "") + len(diff.new) > _THREAD_FROM_CHARACTERS
        added, removed = await anyio.to_thread.run_sync(_changed, diff) if is_large else _changed(diff)
        self._stats.lines_added += added
        self._stats.lines_removed += removed

    async def _show(self, agent: Agent, rest: str) -> str:
        match rest.lower():
            case "" | "session":
                return f"{_requests(self._stats)}\n\n{_tools(self._stats)}"
            case "model" | "models":
                return _requests(self._stats)
            case "tools":
                return _tools(self._stats)
        raise CommandError("Use `/stats`, `/stats model` or `/stats tools`.")


def _changed(diff: Diff) -> tuple[int, int]:
    """Lines added and removed."""
    old, new = (text if text[-1:] in ("", "\n") else text + "\n" for text in (diff.old or "", diff.new))
    removed = sum(old_end - old_start for old_start, old_end, *_ in text_changes(old, new))
    return new.count("\n") - old.count("\n") + removed, removed


def _requests(stats: Stats) -> str:
    rows = [(code(model), purpose, row) for model, rows in stats.models.items() for purpose, row in rows.items()]
    if not rows:
        return "No requests yet."
    if len(rows) > 1:
        rows.append(("Total", "", total(row for _, _, row in rows)))
    heads = ["Model", "Purpose", "Requests", "Errors", "Time", "Input tokens", "Cached", "Output", "Thoughts", "Cost"]
    return table(heads, [(model, purpose, *_figures(row)) for model, purpose, row in rows])


def _figures(row: RequestStats) -> list[str]:
    cached = f"{row.cached:,} ({row.cached_share:.0%})" if row.cached else "0"
    tokens = (f"{row.input:,}", cached, f"{row.output:,}", f"{row.thoughts:,}")
    cost = f"{'at least ' * bool(row.unpriced)}{in_dollars(row.dollars)}" if row.priced else "not known"
    return [f"{row.requests:,}", f"{row.errors:,}", f"{row.seconds:.1f} s", *tokens, cost]


def _tools(stats: Stats) -> str:
    if not stats.tools:
        return "No tool calls yet."
    rows = [
        (code(name), *map(str, (row.calls, row.succeeded, row.failed, row.stopped)), f"{row.seconds:.1f} s")
        for name, row in sorted(stats.tools.items())
    ]
    lines = f"Lines changed by edits: +{stats.lines_added:,} -{stats.lines_removed:,}"
    return f"{table(['Tool', 'Calls', 'Succeeded', 'Failed', 'Stopped', 'Time'], rows)}\n\n{lines}"
