"""The history as one HTML page, with a small chart for each metric. It runs no script and fetches nothing."""

from collections.abc import Sequence
from datetime import datetime
from html import escape
from string import Template

from acp_server.bot.metrics.history import Sample, deltas
from acp_server.config.files import packaged_text

_LEFT, _RIGHT, _TOP, _BOTTOM = 46, 292, 10, 78  # of the plot, in a 300 by 100 picture


def render(samples: Sequence[Sample], title: str) -> str:
    """`samples` is not empty, and is oldest first. Every chart spans the same dates."""
    series: dict[str, list[Sample]] = {}
    for sample in samples:
        series.setdefault(sample.metric, []).append(sample)
    start, end = samples[0].at, samples[-1].at
    latest_order = {sample.metric: index for index, sample in enumerate(samples)}
    names = sorted(series, key=lambda name: (series[name][-1].at != end, latest_order[name]))
    runs = len({sample.at for sample in samples})
    return Template(packaged_text(__file__, "report.html")).substitute(
        title=escape(title),
        period=f"{runs} {'run' if runs == 1 else 'runs'}, from {start:%Y-%m-%d} to {end:%Y-%m-%d %H:%M} UTC",
        cards="\n".join(_card(series[name], start, end) for name in names),
    )


def _card(series: Sequence[Sample], start: datetime, end: datetime) -> str:
    last = series[-1]
    changes = [
        f"{'+' if by > 0 else ''}{_figure(by)} on {days} days"
        for days, by in deltas(last.metric, last.value, series[:-1], last.at).items()
    ]
    note = " · ".join(changes) or "no recent run to compare with"
    if last.at != end:
        note = f"last measured on {last.at:%Y-%m-%d}"
    heading = escape(last.metric).replace("_", "_<wbr>")
    return (
        f"<section><h2>{heading}</h2><p><strong>{_figure(last.value)}</strong> {note}</p>"
        f"{_chart(series, start, end)}</section>"
    )


def _chart(series: Sequence[Sample], start: datetime, end: datetime) -> str:
    low, high = min(sample.value for sample in series), max(sample.value for sample in series)

    def x(moment: datetime) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * ((moment - start) / (end - start) if end > start else 1), 1)

    def y(value: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * ((value - low) / (high - low) if high > low else 0.5), 1)

    levels = "".join(
        f'<path d="M{_LEFT} {y(level)}H{_RIGHT}"/>'
        f'<text x="{_LEFT - 6}" y="{y(level) + 3}" text-anchor="end">{_short(level)}</text>'
        for level in sorted({low, high})
    )
    line = " ".join(f"{x(sample.at)},{y(sample.value)}" for sample in series)
    points = "".join(
        f'<circle cx="{x(sample.at)}" cy="{y(sample.value)}" r="3.5">'
        f"<title>{sample.at:%Y-%m-%d %H:%M}: {_figure(sample.value)}</title></circle>"
        for sample in series
    )
    label = escape(f"{series[0].metric}: from {_figure(series[0].value)} to {_figure(series[-1].value)}")
    return (
        f'<svg viewBox="0 0 300 100" role="img" aria-label="{label}">{levels}'
        f'<text x="{_LEFT}" y="96">{start:%Y-%m-%d}</text>'
        f'<text x="{_RIGHT}" y="96" text-anchor="end">{end:%Y-%m-%d}</text>'
        f'<polyline points="{line}"/>{points}</svg>'
    )


def _figure(value: float) -> str:
    if 1 <= abs(value) < 1e15:
        return f"{value:,.2f}".rstrip("0").rstrip(".")
    return f"{value or 0:.2g}"


def _short(value: float) -> str:
    """Narrow enough for an axis."""
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if size * 10 <= abs(value) < size * 10_000:
            return f"{value / size:.4g}{suffix}"
    return f"{value:.4g}"
