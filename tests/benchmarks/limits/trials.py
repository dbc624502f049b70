"""The list of trials, and the checks that they share."""

import importlib
import pkgutil
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

_UNITS = {"kB": 10**3, "MB": 10**6, "KiB": 2**10, "MiB": 2**20, "KB": 2**10, "GB": 2**30}
_TRIALS = []


@dataclass(frozen=True)
class Trial:
    constant: str
    run: Callable
    waits: float

    @property
    def area(self):
        return self.run.__module__.rpartition(".")[2]

    @property
    def limit(self):
        module, _, name = self.constant.rpartition(".")
        package = "" if module.startswith("ide_companion.") else "acp_server."
        return getattr(importlib.import_module(package + module), name)


def trial(constant, waits=0):
    """Marks `async def (bench, limit)`, which asserts the outcome and returns what it saw.

    `waits` is for a limit of time: the seconds that must pass before there is an outcome.
    """

    def add(run):
        _TRIALS.append(Trial(constant, run, waits))
        return run

    return add


def all_trials():
    for module in pkgutil.iter_modules([str(Path(__file__).with_name("areas"))]):
        importlib.import_module(f"{__package__}.areas.{module.name}")
    return _TRIALS


def naming(limit, said, *words):
    """The line of `said` that gives the limit, in any unit. `said` must hold the words too."""
    units = [*_UNITS.items(), ("MB", 2**20)]
    forms = [str(limit), *(f"{limit // size} {unit}" for unit, size in units if limit % size == 0)]
    number = re.compile(rf"(?<![\w/-])({'|'.join(forms)})(?![\w/]|\.\w)")
    lines = [line for line in said.splitlines() if number.search(line.replace(",", ""))]
    assert lines, f"{limit:,} is not named in {_ends(said)}"
    saying(said, *words)
    return lines[-1]


def saying(said, *words):
    """The line of `said` that holds the first of the words. It must hold them all."""
    for word in words:
        assert word in said, f"{word!r} is not in {_ends(said)}"
    return words and next(line for line in said.splitlines() if words[0] in line)


def exactly(limit, count, what):
    assert count == limit, f"{count:,} {what}, not {limit:,}"
    return f"{count:,} {what}"


def nearly(limit, count, what):
    """For a cut that falls at the end of a line, or leaves room for a remark."""
    assert 0.95 * limit <= count <= limit, f"{count:,} {what}, not just under {limit:,}"
    return f"{count:,} {what}"


def after(limit, seconds, what):
    assert limit - 1 <= seconds <= limit + 10, f"{what} after {seconds:.0f} s, not {limit} s"
    return f"{what} after {seconds:.0f} s"


def _ends(text):
    return repr(text if len(text) < 800 else f"{text[:400]} … {text[-400:]}")
