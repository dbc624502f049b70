"""The shapes of `--output-format json` and `stream-json`. The keys are frozen, and most are Gemini CLI's."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict


class Tokens(TypedDict):
    """`prompt` is `input` and `cached` together. `total` is `prompt`, `candidates` and `thoughts`."""

    input: int
    prompt: int
    candidates: int
    total: int
    cached: int
    thoughts: int
    tool: int


class Requests(TypedDict):
    totalRequests: int
    totalErrors: int
    totalLatencyMs: int


class Api(Requests):
    errorsByType: dict[str, int]


class RoleUse(Requests):
    tokens: Tokens


class Spending(TypedDict):
    """`costUsd` covers the requests whose cost is known, and is absent if none's is. `cachedShare` is from 0 to 1."""

    costUsd: NotRequired[float]
    unpricedRequests: int
    cachedShare: float


class ModelUse(Spending):
    api: Api
    tokens: Tokens
    roles: dict[str, RoleUse]


class Decisions(TypedDict):
    """`accept` counts the calls that were let run. The others are a person's answers, so they stay 0."""

    accept: int
    reject: int
    modify: int
    auto_accept: int


class ToolUse(TypedDict):
    count: int
    success: int
    fail: int
    durationMs: int
    decisions: Decisions


class Tools(TypedDict):
    totalCalls: int
    totalSuccess: int
    totalFail: int
    totalDurationMs: int
    totalDecisions: Decisions
    byName: dict[str, ToolUse]


class Files(TypedDict):
    totalLinesAdded: int
    totalLinesRemoved: int


class ReportStats(Spending):
    models: dict[str, ModelUse]
    tools: Tools
    files: Files


class Problem(TypedDict):
    type: str
    message: str


class CodedProblem(Problem):
    """`code` is the API's HTTP status, or else the exit code."""

    code: int


class Report(TypedDict, total=False):
    """A run that failed has `error` in place of `response` and `stats`, unless it was refused or cost too much."""

    session_id: str
    response: str
    stats: ReportStats
    error: CodedProblem
    warnings: list[str]


class StreamTokens(TypedDict):
    """`input_tokens` is `input` and `cached` together."""

    total_tokens: int
    input_tokens: int
    output_tokens: int
    cached: int
    input: int
    cost_usd: NotRequired[float]
    unpriced_requests: int
    cached_share: float


class StreamStats(StreamTokens):
    duration_ms: int
    tool_calls: int
    models: dict[str, StreamTokens]


class InitEvent(TypedDict):
    type: Literal["init"]
    timestamp: str
    session_id: str
    model: str


class MessageEvent(TypedDict):
    type: Literal["message"]
    timestamp: str
    role: Literal["user", "assistant"]
    content: str
    delta: NotRequired[bool]


class ToolUseEvent(TypedDict):
    type: Literal["tool_use"]
    timestamp: str
    tool_name: str
    tool_id: str
    parameters: dict[str, Any]


class ToolResultEvent(TypedDict):
    type: Literal["tool_result"]
    timestamp: str
    tool_id: str
    status: Literal["success", "error"]
    output: str
    error: NotRequired[Problem]


class ErrorEvent(TypedDict):
    type: Literal["error"]
    timestamp: str
    severity: Literal["warning", "error"]
    message: str


class ResultEvent(TypedDict):
    type: Literal["result"]
    timestamp: str
    status: Literal["success", "error"]
    error: NotRequired[Problem]
    stats: StreamStats


StreamEvent = InitEvent | MessageEvent | ToolUseEvent | ToolResultEvent | ErrorEvent | ResultEvent
