"""A session's statistics, in the shapes of the two JSON formats. Pure."""

from collections import defaultdict
from collections.abc import Mapping

from acp_server.headless import formats
from acp_server.models.stats import RequestStats, Stats, ToolStats, total
from acp_server.models.wire import LOOP_CHECK, MAIN, ROUTING, SUBAGENT

_ROLES = {MAIN: "main", SUBAGENT: "subagent", ROUTING: "utility_router", LOOP_CHECK: "utility_loop_detector"}


def report_stats(stats: Stats) -> formats.ReportStats:
    tools = {name: _tool(row) for name, row in stats.tools.items()}
    return {
        "models": {name: _model(purposes) for name, purposes in stats.models.items()},
        "tools": {
            "totalCalls": sum(tool["count"] for tool in tools.values()),
            "totalSuccess": sum(tool["success"] for tool in tools.values()),
            "totalFail": sum(tool["fail"] for tool in tools.values()),
            "totalDurationMs": sum(tool["durationMs"] for tool in tools.values()),
            "totalDecisions": _decisions(sum(tool["decisions"]["accept"] for tool in tools.values())),
            "byName": tools,
        },
        "files": {"totalLinesAdded": stats.lines_added, "totalLinesRemoved": stats.lines_removed},
        **_spending(total(row for purposes in stats.models.values() for row in purposes.values())),
    }


def stream_stats(stats: Stats, seconds: float) -> formats.StreamStats:
    models = {name: total(purposes.values()) for name, purposes in stats.models.items()}
    return {
        **_stream_tokens(total(models.values())),
        "duration_ms": round(seconds * 1000),
        "tool_calls": sum(row.calls for row in stats.tools.values()),
        "models": {name: _stream_tokens(row) for name, row in models.items()},
    }


def _model(purposes: Mapping[str, RequestStats]) -> formats.ModelUse:
    by_role = defaultdict[str, list[RequestStats]](list)
    for purpose, row in purposes.items():
        by_role[_ROLES.get(purpose, "utility_tool")].append(row)
    whole = total(purposes.values())
    return {
        "api": {**_requests(whole), "errorsByType": {"Error": whole.errors} if whole.errors else {}},
        "tokens": _tokens(whole),
        "roles": {role: {**_requests(total(rows)), "tokens": _tokens(total(rows))} for role, rows in by_role.items()},
        **_spending(whole),
    }


def _spending(row: RequestStats) -> formats.Spending:
    spending: formats.Spending = {"unpricedRequests": row.unpriced, "cachedShare": row.cached_share}
    if row.priced:
        spending["costUsd"] = round(row.dollars, 6)
    return spending


def _requests(row: RequestStats) -> formats.Requests:
    return {"totalRequests": row.requests, "totalErrors": row.errors, "totalLatencyMs": round(row.seconds * 1000)}


def _tokens(row: RequestStats) -> formats.Tokens:
    return {
        "input": max(0, row.input - row.cached),
        "prompt": row.input,
        "candidates": row.output,
        "total": row.input + row.output + row.thoughts,
        "cached": row.cached,
        "thoughts": row.thoughts,
        "tool": 0,
    }


def _stream_tokens(row: RequestStats) -> formats.StreamTokens:
    tokens, spending = _tokens(row), _spending(row)
    used: formats.StreamTokens = {
        "total_tokens": tokens["total"],
        "input_tokens": tokens["prompt"],
        "output_tokens": tokens["candidates"],
        "cached": tokens["cached"],
        "input": tokens["input"],
        "unpriced_requests": spending["unpricedRequests"],
        "cached_share": spending["cachedShare"],
    }
    if "costUsd" in spending:
        used["cost_usd"] = spending["costUsd"]
    return used


def _tool(row: ToolStats) -> formats.ToolUse:
    return {
        "count": row.calls,
        "success": row.succeeded,
        "fail": row.failed + row.stopped,
        "durationMs": round(row.seconds * 1000),
        "decisions": _decisions(row.succeeded + row.failed),
    }


def _decisions(accepted: int) -> formats.Decisions:
    return {"accept": accepted, "reject": 0, "modify": 0, "auto_accept": 0}
