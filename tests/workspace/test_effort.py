"""Work on large texts, which runs in a thread."""

import threading

import anyio

from acp_server.base.threads import INLINE_BYTES, run_by_size


async def test_a_cancel_does_not_wait_for_work_on_a_large_text():
    released, finished = threading.Event(), threading.Event()

    def work():
        anyio.from_thread.run_sync(scope.cancel)
        released.wait(10)
        finished.set()

    with anyio.CancelScope() as scope:
        await run_by_size(INLINE_BYTES + 1, work)
    assert not finished.is_set()
    released.set()
