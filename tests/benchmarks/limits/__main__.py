"""Run: python -m tests.benchmarks.limits [--no-waits] [NAME ...]"""

import argparse
import asyncio
import sys
import traceback

from tests.benchmarks.limits.bench import Bench
from tests.benchmarks.limits.table import mismatches
from tests.benchmarks.limits.trials import all_trials

QUICK_SECONDS = 20


async def passes(trial, delay=0):
    await asyncio.sleep(delay)
    try:
        async with Bench(trial.waits) as bench, asyncio.timeout(2 * bench.seconds):
            seen = await trial.run(bench, trial.limit)
            assert bench.slowest < trial.waits + QUICK_SECONDS, f"An answer took {bench.slowest:.0f} s"
            assert not bench.model.refusals, bench.model.refusals
    except Exception as error:
        here = [frame for frame in traceback.extract_tb(error.__traceback__) if "areas" in frame.filename]
        where = f"{trial.area}.py:{here[-1].lineno}" if here else trial.area
        print(f"FAILED   {trial.constant}, {where}: {type(error).__name__}: {str(error)[:1500]}", flush=True)
        return False
    print(f"{bench.slowest:6.1f} s {trial.constant}: {seen.replace(str(bench.project.scratch), '')[:200]}", flush=True)
    return True


async def run(trials):
    outcomes = [await passes(trial) for trial in trials if not trial.waits]
    # These are idle nearly throughout, so they share the clock. Starting all at once would make each late.
    waiting = sorted((trial for trial in trials if trial.waits), key=lambda trial: -trial.waits)
    outcomes += await asyncio.gather(*(passes(trial, 3 * place) for place, trial in enumerate(waiting)))
    print(f"{sum(outcomes)} of {len(outcomes)} passed.")
    return all(outcomes)


def main():
    parser = argparse.ArgumentParser(description="Try each limit of docs/limits.md just past its value.")
    parser.add_argument("names", nargs="*", metavar="NAME", help="an area, or part of a constant's name")
    parser.add_argument("--no-waits", action="store_true", help="leave out the trials that wait for a limit of time")
    arguments, trials = parser.parse_args(), all_trials()
    if faults := mismatches({each.constant for each in trials}):
        return "\n".join(faults)
    chosen = [] if arguments.names else trials
    for name in arguments.names:
        found = [each for each in trials if name == each.area] or [each for each in trials if name in each.constant]
        if not found:
            parser.error(f"no area or constant matches {name}")
        chosen += [each for each in found if each not in chosen]
    return not asyncio.run(run([each for each in chosen if not (arguments.no_waits and each.waits)]))


if __name__ == "__main__":
    sys.exit(main())
