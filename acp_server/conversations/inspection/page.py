"""The page. It has no script, its policy lets it fetch nothing, and every text from the log is escaped."""

import base64
import hashlib
import itertools
import time
from collections.abc import Iterable, Sequence
from html import escape
from string import Template

from acp_server.config.files import packaged_text
from acp_server.conversations.conversation import as_title
from acp_server.conversations.inspection import charts
from acp_server.conversations.inspection.charts import Bar, Chart
from acp_server.conversations.inspection.timeline import RequestFacts, Row

_CALLS = ("call", "subagent")
_NO_TOKENS = "The log has no counts of tokens."
_NO_COST = "The log has no prices. The models had none, or an earlier version wrote it."
_NO_TIMES = "The log has no times. A copy or an import has none, nor has a log of an earlier version."


def render(title: str, about: str, rows: Sequence[Row]) -> str:
    style = packaged_text(__file__, "page.css")
    return Template(packaged_text(__file__, "page.html")).substitute(
        title=escape(title or "Conversation"),
        about=escape(about) + _period(rows),
        style=style,
        style_digest=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
        totals="".join(f"<div><dt>{name}</dt><dd>{value}</dd></div>" for name, value in _totals(rows).items()),
        charts=_charts(rows),
        gaps="".join(f"<li>{gap}</li>" for gap in _gaps(rows)),
        rows="\n".join(map(_row, rows)),
    )


def _period(rows: Sequence[Row]) -> str:
    days = [time.strftime("%Y-%m-%d", time.localtime(row.at)) for row in rows if row.at is not None]
    if not days:
        return ""
    return f", on {days[0]}" if days[0] == days[-1] else f", from {days[0]} to {days[-1]}"


def _totals(rows: Sequence[Row]) -> dict[str, str]:
    usages = [row.request.usage for row in rows if row.request]
    calls = [row for row in rows if row.kind in _CALLS]
    sent, failed = sum(usage.input for usage in usages), sum(row.failed for row in calls)
    dollars, seconds = _sum(row.dollars for row in rows), _sum(row.seconds for row in rows)
    is_partial = any(row.request and row.dollars is None for row in rows)
    return {
        "Prompts": f"{sum(row.kind == 'prompt' for row in rows):,}",
        "Requests": f"{len(usages):,}",
        "Calls": f"{len(calls):,}" + (f" <small>{failed:,} failed</small>" if failed else ""),
        "Tokens in": _tokens(sent) if sent else "unknown",
        "Cached": _percent(sum(usage.cached for usage in usages) / sent) if sent else "unknown",
        "Tokens out": _tokens(sum(usage.output + usage.thoughts for usage in usages)) if sent else "unknown",
        "Cost": "unknown" if dollars is None else _dollars(dollars) + " <small>at least</small>" * is_partial,
        "Working time": "unknown" if seconds is None else _seconds(seconds),
    }


def _charts(rows: Sequence[Row]) -> str:
    starts = [at for at, row in enumerate(rows) if row.request]
    steps = [rows[start:end] for start, end in itertools.pairwise([*starts, len(rows)])]  # a request and what followed
    usages = [row.request.usage for row in rows if row.request]
    events = [[row.kind for row in step if row.kind in ("rewind", "compression")] for step in [[], *steps]]
    bars = [Bar(step[0].place, before[-1] if before else "") for step, before in zip(steps, events, strict=False)]
    tokens = {
        "cached input": [min(usage.cached, usage.input) for usage in usages],
        "fresh input": [max(usage.input - usage.cached, 0) for usage in usages],
        "output": [usage.output + usage.thoughts for usage in usages],
    }
    shares = {"cached": [min(usage.cached / usage.input, 1) if usage.input else 0 for usage in usages]}
    ends = [*starts[1:], len(rows)][: len(starts)]
    own = list(itertools.accumulate((row.dollars or 0) if row.request else 0 for row in rows))
    side = list(itertools.accumulate(0 if row.request else (row.dollars or 0) for row in rows))
    costs = {"requests": [own[end - 1] for end in ends], "subagents and side requests": [side[end - 1] for end in ends]}
    times = {
        "model": [step[0].seconds or 0 for step in steps],
        "calls": [sum(row.seconds or 0 for row in step[1:]) for step in steps],
    }
    no_cache = "No input was served from a cache." if any(usage.input for usage in usages) else _NO_TOKENS
    all_charts = [
        Chart("Tokens", tokens, _tokens, _NO_TOKENS),
        Chart("Share of the input that was cached", shares, _percent, no_cache, top=1),
        Chart("Cost so far", costs, _dollars, _NO_COST if _sum(row.dollars for row in rows) is None else "Nothing."),
        Chart("Time", times, _seconds, _NO_TIMES),
    ]
    return "\n".join(charts.render(chart, bars) for chart in all_charts) if steps else "<p>No request was made.</p>"


def _gaps(rows: Sequence[Row]) -> list[str]:
    """What this log lacks for some of its requests."""
    requests = [(row, row.request) for row in rows if row.request]
    lacking = {
        "A count of tokens": sum(not facts.usage.input for _, facts in requests),
        "A price": sum(row.dollars is None for row, _ in requests),
        "A time": sum(row.seconds is None for row, _ in requests),
    }
    return [f"{what} for {count:,} of the {len(requests):,} requests." for what, count in lacking.items() if count]


def _row(row: Row) -> str:
    classes = " ".join([row.kind.replace(" ", "-"), *["failed"] * row.failed, *["aside"] * row.is_set_aside])
    tags = "".join(f"<em>{tag}</em> " for tag in ["set aside"] * row.is_set_aside + ["failed"] * row.failed)
    usage = row.request.usage if row.request else None
    cells = [
        "" if row.at is None else time.strftime("%H:%M:%S", time.localtime(row.at)),
        _name(row).capitalize(),
        f"{tags}<bdi>{escape(as_title(row.title))}</bdi>",
        f"{_tokens(usage.input)} in, {_tokens(usage.output + usage.thoughts)} out" if usage and usage.input else "",
        "" if row.dollars is None else _dollars(row.dollars),
        "" if row.seconds is None else _seconds(row.seconds),
    ]
    line = "".join(f"<span>{cell}</span>" for cell in cells)
    body = (_sent(row.request) if row.request else "") + "".join(
        f"<h3>{heading}</h3><pre>\n{escape(text)}</pre>" for heading, text in row.texts.items() if text.strip()
    )
    inside = (
        f'<details><summary class="line">{line}</summary>{body}</details>' if body else f'<p class="line">{line}</p>'
    )
    return f'<li id="e{row.place}" class="{classes}">{inside}</li>'


def _sent(request: RequestFacts) -> str:
    items = [f"Everything up to the reply to {_link(request.follows)}"] if request.follows else []
    items += [f"{_link(row)}: <bdi>{escape(as_title(row.title))}</bdi>" for row in request.added]
    usage = request.usage
    counts = (
        f"<p>{usage.input:,} tokens in, of which {usage.cached:,} cached. "
        f"{usage.output:,} out, and {usage.thoughts:,} of thought.</p>"
    )
    listed = "".join(f"<li>{item}</li>" for item in items)
    return f"<h3>Sent to {escape(request.model)}</h3><ul>{listed}</ul>{counts if usage.input else ''}"


def _name(row: Row) -> str:
    return f"request {row.request.number}" if row.request else row.kind


def _link(row: Row) -> str:
    name = f"result of the {row.kind}" if row.kind in _CALLS else row.kind
    return f'<a href="#e{row.place}">{_name(row) if row.request else f"The {name}"}</a>'


def _sum(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return sum(known) if known else None


def _tokens(count: float) -> str:
    size, suffix = next((unit for unit in ((1e9, "G"), (1e6, "M"), (1e3, "k")) if count >= unit[0] * 0.9995), (1, ""))
    return f"{count / size:.3g}{suffix}"


def _percent(share: float) -> str:
    return f"{share:.0%}"


def _dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 0.1 or not amount else f"${amount:.4f}"


def _seconds(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms" if seconds else "0 s"
    size, unit = (3600, "h") if seconds >= 7200 else (60, "min") if seconds >= 120 else (1, "s")
    return f"{seconds / size:.3g} {unit}"
