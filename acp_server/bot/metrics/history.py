"""The measurements of earlier runs, and how a new one compares with them."""

import statistics
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from pathlib import Path

from acp_server.base.private_files import write_atomically
from acp_server.base.values import value_type
from acp_server.bot.metrics import spreadsheet
from acp_server.config.files import ConfigError, read_text

HISTORY = "history"
SNAPSHOT = f"{HISTORY}/metrics-before.csv"
FORMER_SNAPSHOT = f"{HISTORY}/metrics-before-prev.csv"
TIMESERIES = f"{HISTORY}/metrics-timeseries.csv"
MAX_ROWS = 5000
WINDOWS_IN_DAYS = (7, 30)
_COLUMNS = ("timestamp", "metric", "value")

Snapshot = Mapping[str, float | str]


@value_type
class Sample:
    at: datetime
    metric: str
    value: float


def read_timeseries(path: Path) -> list[Sample]:
    return parse_timeseries(read_text(path) or "", str(path))


def parse_timeseries(text: str, source: str) -> list[Sample]:
    """Oldest first. Raises `ConfigError` instead of dropping a row, since the file is about to be written again."""
    try:
        (times, names, values), delimiter = spreadsheet.read_columns(text, _COLUMNS)
        numbers = spreadsheet.read_numbers(values, delimiter)
        return merged(map(Sample, spreadsheet.read_times(times), spreadsheet.read_texts(names), numbers))
    except spreadsheet.TableError as error:
        raise ConfigError(f"{source}, {error}") from error


def merged(*histories: Iterable[Sample]) -> list[Sample]:
    """Oldest first, with a row that several hold kept once."""
    return sorted(dict.fromkeys(sample for history in histories for sample in history), key=lambda sample: sample.at)


def beyond(known: Sequence[Sample], others: Sequence[Sample]) -> list[Sample]:
    """The rows of `others` that are new. A spreadsheet's copy of a known row may have lost seconds and digits."""
    minutes = {(sample.at.replace(second=0), sample.metric) for sample in known}
    return [sample for sample in others if (sample.at.replace(second=0), sample.metric) not in minutes]


def deltas(metric: str, value: float, earlier: Sequence[Sample], now: datetime) -> dict[int, float]:
    """By window: the value less its mean over that many days of earlier runs, where there are any."""
    own = [sample for sample in earlier if sample.metric == metric]
    found = {}
    for days in WINDOWS_IN_DAYS:
        if values := [sample.value for sample in own if timedelta(0) <= now - sample.at <= timedelta(days)]:
            found[days] = round(value - statistics.mean(values), 6)
    return found


def record(folder: Path, snapshot: Snapshot, earlier: Sequence[Sample], now: datetime) -> Snapshot:
    """Write both files, and return the snapshot with its deltas. Those stay out of the series, which implies them."""
    compared, samples = dict[str, float | str](), []
    for metric, value in snapshot.items():
        compared[metric] = value
        if not isinstance(value, str):
            samples.append(Sample(now, metric, value))
            compared |= {f"{metric}_delta_{days}d": by for days, by in deltas(metric, value, earlier, now).items()}
    text = spreadsheet.as_text
    series = [(f"{s.at:%Y-%m-%dT%H:%M:%SZ}", text(s.metric), s.value) for s in merged(earlier, samples)[-MAX_ROWS:]]
    latest = [(text(metric), text(value) if isinstance(value, str) else value) for metric, value in compared.items()]
    write_atomically(folder / TIMESERIES, spreadsheet.write_table([_COLUMNS, *series]))
    if latest:  # a run that measured nothing leaves the last snapshot
        write_atomically(folder / SNAPSHOT, spreadsheet.write_table([_COLUMNS[1:], *latest]))
    return compared
