"""A stacked bar for each request, as SVG. A bar links to its row of the timeline."""

import math
from collections.abc import Callable, Mapping, Sequence
from html import escape

from acp_server.base.values import value_type

_LEFT, _WIDTH, _TOP, _HEIGHT = 52, 500, 10, 130  # of the plot, in a picture of 560 by 165
_BOTTOM = _TOP + _HEIGHT
_WIDEST_BAR = 40


@value_type
class Bar:
    place: int  # of the request, in the log
    event: str = ""  # what happened to the history just before it: "rewind" or "compression"


@value_type
class Chart:
    title: str
    series: Mapping[str, Sequence[float]]  # by name, from the bottom up, each with a value for each bar
    figure: Callable[[float], str]
    when_empty: str
    top: float | None = None


def render(chart: Chart, bars: Sequence[Bar]) -> str:
    totals = [sum(values) for values in zip(*chart.series.values(), strict=True)]
    if not any(totals):
        return f"<figure><figcaption>{chart.title}</figcaption><p>{chart.when_empty}</p></figure>"
    top, step = chart.top or _round_up(max(totals)), min(_WIDTH / len(bars), _WIDEST_BAR)
    legend = "".join(f'<span class="key s{index}">{name}</span>' for index, name in enumerate(chart.series))
    shapes = [_axes(chart, top, step, len(bars)), *_stacks(chart, top, step), *_targets(chart, bars, step)]
    label = f"{chart.title}, for {len(bars)} requests. The highest is {chart.figure(max(totals))}."
    return (
        f"<figure><figcaption>{chart.title}{legend if len(chart.series) > 1 else ''}</figcaption>"
        f'<svg viewBox="0 0 560 165" role="img" aria-label="{escape(label)}">{"".join(shapes)}</svg></figure>'
    )


def _round_up(value: float) -> float:
    unit: float = 10 ** math.floor(math.log10(value))
    return next((unit * times for times in (1, 1.2, 1.6, 2, 3, 4, 6, 8) if unit * times >= value), unit * 10)


def _axes(chart: Chart, top: float, step: float, count: int) -> str:
    levels = "".join(
        f'<path class="rule" d="M{_LEFT} {y}h{_WIDTH}"/>'
        f'<text x="{_LEFT - 6}" y="{y + 4}" text-anchor="end">{chart.figure(top * share)}</text>'
        for share, y in ((share, _BOTTOM - _HEIGHT * share) for share in (0, 0.5, 1))
    )
    every = next(size * 10**power for power in range(9) for size in (1, 2, 5) if size * 10**power * step >= _WIDEST_BAR)
    return levels + "".join(
        f'<text x="{_LEFT + (number - 0.5) * step:.1f}" y="158" text-anchor="middle">{number}</text>'
        for number in range(every, count + 1, every)
    )


def _stacks(chart: Chart, top: float, step: float) -> list[str]:
    width = step * 0.85 if step > 4 else step
    floors: dict[int, float] = {}
    paths = []
    for index, values in enumerate(chart.series.values()):
        boxes = []
        for at, value in enumerate(values):
            floor, height = floors.get(at, _BOTTOM), _HEIGHT * value / top
            floors[at] = floor - height
            if value:
                boxes.append(f"M{_LEFT + at * step:.2f} {floor:.1f}v{-height:.1f}h{width:.2f}v{height:.1f}z")
        paths.append(f'<path class="s{index}" d="{"".join(boxes)}"/>')
    return paths


def _targets(chart: Chart, bars: Sequence[Bar], step: float) -> list[str]:
    shapes = []
    for at, bar in enumerate(bars):
        x = f"{_LEFT + at * step:.2f}"
        if bar.event:
            shapes.append(f'<path class="event {bar.event}" d="M{x} {_TOP - 6}V{_BOTTOM}"/>')
        values = ", ".join(f"{name} {chart.figure(values[at])}" for name, values in chart.series.items())
        shapes.append(
            f'<a href="#e{bar.place}" tabindex="-1"><rect x="{x}" y="{_TOP}" width="{step:.2f}" height="{_HEIGHT}">'
            f"<title>Request {at + 1}: {values}</title></rect></a>"
        )
    return shapes
