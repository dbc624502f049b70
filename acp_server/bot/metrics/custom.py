"""A repository's own metrics: the output of the executables in its `metrics` folder."""

import csv
import json
import math
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from acp_server.bot import FOLDER
from acp_server.bot.scripts import executables, run_script

MAX_OUTPUT_BYTES = 1_000_000
MAX_LINES = 500
MAX_NAME_LENGTH = 200


def custom_metrics(
    root: Path, environment: Mapping[str, str], timeout: float, say: Callable[[str], None]
) -> Iterator[tuple[str, float | str]]:
    for script in executables(root / FOLDER / "metrics", say):
        with tempfile.TemporaryFile() as output:
            failure = run_script(script, root, environment, timeout, output)
            output.seek(0)
            printed = output.read(MAX_OUTPUT_BYTES + 1)
        lines = printed.decode("utf-8-sig", errors="replace").splitlines()
        if len(printed) > MAX_OUTPUT_BYTES or len(lines) > MAX_LINES:
            failure = f"printed more than the limit of {MAX_LINES} lines or {MAX_OUTPUT_BYTES // 1_000_000} MB."
        if failure:
            say(f"{script.name} {failure} Its metrics are left out.")
            continue
        for number, line in enumerate(map(str.strip, lines), 1):
            if metric := parse_line(line):
                yield metric
            elif line and line.lower() not in ("metric,value", "name,value"):
                say(f'{script.name}, line {number}: skipped. Print NAME,NUMBER or {{"metric": NAME, "value": VALUE}}.')


def parse_line(line: str) -> tuple[str, float | str] | None:
    """Only the JSON form may give text, or else any progress message with a comma would be a metric."""
    try:
        if line.startswith("{"):
            fields = json.loads(line)
            name, value = fields["metric"], fields["value"]
            if not isinstance(value, str) or re.fullmatch(r"\s*[+-]?\d+(\.\d+)?\s*", value):
                value = float(value)
        else:
            name, written = next(csv.reader([line]))
            value = float(written)
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError, csv.Error):
        return None
    if not isinstance(name, str) or not (isinstance(value, str) or math.isfinite(value)):
        return None
    name = _one_line(name)
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        return None
    return name, _one_line(value) if isinstance(value, str) else value


def _one_line(text: str) -> str:
    printable = (char if char.isprintable() and char != "\N{REPLACEMENT CHARACTER}" else " " for char in text)
    return " ".join("".join(printable).split())
