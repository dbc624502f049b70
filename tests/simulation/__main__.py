"""Plays random stories against the product, and checks each action. See "The simulation" in docs/workspace.md."""

import argparse
import asyncio
import os
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import anyio.lowlevel
import anyio.to_thread
import watchfiles

from acp_server.config.watching import WATCHER
from tests.simulation.play import play, shrunk
from tests.simulation.story import Story

IN_MEMORY = "/dev/shm"


async def _inline(work, *arguments, **options):
    await anyio.lowlevel.checkpoint()
    return work(*arguments)


def _no_watches(*paths, **options):
    raise OSError("The simulation allows no watches.")


def _remove_chance(project):
    """Threads and the disk's events would make a seed play differently each time."""
    anyio.to_thread.run_sync, watchfiles.watch = _inline, _no_watches
    WATCHER.watch(project, project / "*")
    while WATCHER.events() is not None:
        os.sched_yield()


async def _tell(seed, kind, folder):
    story = await shrunk(Story.of(seed), kind, folder)
    world, fault = await play(story, folder)
    print(f"\nSeed {seed}, shrunk, in {story.editor}{' with format on save' * story.formats}:")
    print(*(f"  {line}" for line in [*world.narration(), f"FAULT. {fault}"]), sep="\n")
    print(f"Replay it: uv run python -m tests.simulation --first {seed} --runs 1")


async def _simulate(seeds, stories, folder):
    tally, faults = Counter(), defaultdict(list)
    for seed in seeds:
        world, fault = await play(Story.of(seed), folder)
        tally += world.tally
        if fault:
            faults[fault.kind].append(seed)
            if len(faults[fault.kind]) <= stories:
                await _tell(seed, fault.kind, folder)
    print(f"\n{len(seeds)} runs, {sum(map(len, faults.values()))} with a fault")
    for kind, found in sorted(faults.items()):
        print(f"{len(found):7} FAULT. {kind}; seeds {' '.join(map(str, found[:12]))}")
    for name, count in sorted(tally.items()):
        print(f"{count:7} {name}")
    return bool(faults)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.simulation", description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--stories", type=int, default=1, help="how many to shrink and print for each kind of fault")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=IN_MEMORY if os.access(IN_MEMORY, os.W_OK) else None) as name:
        folder = Path(name).resolve()
        os.environ["HOME"] = name
        (folder / "project").mkdir()
        _remove_chance(folder / "project")
        return asyncio.run(_simulate(range(options.first, options.first + options.runs), options.stories, folder))


if __name__ == "__main__":
    sys.exit(main())
