"""What keeps the event loop free to hear a cancel."""

import sys

import anyio

from acp_server.app.turnstile import Turnstile


async def test_a_crowd_goes_through_in_order_with_other_work_between_and_may_leave_the_queue():
    turnstile, story = Turnstile(), []
    scopes = {name: anyio.CancelScope() for name in "abcd"}

    async def come(name):
        with scopes[name]:
            await turnstile.wait()
            story.append(name)
            scopes["c"].cancel()
            tasks.start_soon(answer)

    async def answer():
        story.append("answer")

    async with anyio.create_task_group() as tasks:
        for name in scopes:
            tasks.start_soon(come, name)

    assert story == ["a", "answer", "b", "answer", "d", "answer"]


SEARCHES = """
import gc
from acp_server.app.garbage import put_off_collection

put_off_collection()
gc.disable()
gc.collect()
import asyncio
gc.collect()
print(any(each is asyncio.Queue for each in gc.get_objects()))
cycle = []
cycle.append(cycle)
del cycle
print(gc.collect())
"""


async def test_a_late_library_is_left_out_of_searches_for_garbage_and_later_garbage_is_found(project):
    assert (await project.run(sys.executable, "-c", SEARCHES)).stdout.split() == ["False", "1"]
