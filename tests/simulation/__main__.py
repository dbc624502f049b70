"""Plays random stories against the product, and checks each action. See "The simulations" in CONTRIBUTING.md.

A function stands in for the shell, threads run in line and nothing is watched, so that a seed always plays the same.

Two things that no server could see are left out of the stories. The user does not reload a stale buffer and undo that
between two of our reads, which looks as if it had never reloaded. And the tab of a file that has gone is closed unless
we last saw its text saved, since it would count as unsaved text.
"""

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
from tests.simulation.play import play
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


async def _shrunk(play, story, kind, folder):
    """A story with the same kind of fault, from which no one thing can be left out."""
    while True:
        for simpler in story.simpler():
            _, fault = await play(simpler, folder)
            if fault and fault.kind == kind:
                story = simpler
                break
        else:
            return story


async def _tell(play, story, kind, folder):
    seed, story = story.seed, await _shrunk(play, story, kind, folder)
    world, fault = await play(story, folder)
    print(f"\nSeed {seed}, shrunk, in {story.editor}{' with format on save' * story.formats}:")
    print(*(f"  {line}" for line in [*world.narration(), f"FAULT. {fault}"]), sep="\n")
    flag = "" if type(story) is Story else " --drafts"
    print(f"Replay it: uv run python -m tests.simulation{flag} --first {seed} --runs 1")


async def _simulate(play, story_of, seeds, stories, folder):
    tally, faults = Counter(), defaultdict(list)
    for seed in seeds:
        world, fault = await play(story := story_of(seed), folder)
        tally += world.tally
        if fault:
            faults[fault.kind].append(seed)
            if len(faults[fault.kind]) <= stories:
                await _tell(play, story, fault.kind, folder)
    print(f"\n{len(seeds)} runs, {sum(map(len, faults.values()))} with a fault")
    for kind, found in sorted(faults.items()):
        print(f"{len(found):7} FAULT. {kind}; seeds {' '.join(map(str, found[:12]))}")
    for name, count in sorted(tally.items()):
        print(f"{count:7} {name}")
    return bool(faults)


def _drafts():
    """Imported late, since some of its modules take `run_sync` by name."""
    from tests.simulation.drafts.play import play
    from tests.simulation.drafts.story import DraftStory

    return play, DraftStory.of


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.simulation", description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--stories", type=int, default=1, help="how many to shrink and print for each kind of fault")
    parser.add_argument("--drafts", action="store_true", help="play the stories of two drafts")
    parser.add_argument("--every", type=int, default=1, help="the distance between seeds")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=IN_MEMORY if os.access(IN_MEMORY, os.W_OK) else None) as name:
        folder = Path(name).resolve()
        os.environ["HOME"] = name
        (folder / "project").mkdir()
        _remove_chance(folder / "project")
        seeds = range(options.first, options.first + options.runs * options.every, options.every)
        kind = _drafts() if options.drafts else (play, Story.of)
        return asyncio.run(_simulate(*kind, seeds, options.stories, folder))


if __name__ == "__main__":
    sys.exit(main())
