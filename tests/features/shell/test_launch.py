import asyncio
import os
import select

import anyio

from acp_server.features.shell.launch import child_runner


async def test_a_cancel_that_meets_a_runners_last_words_logs_no_error(caplog):
    async with child_runner(os.environ) as (_, line), anyio.create_task_group() as tasks:
        tasks.start_soon(line.receive)
        await anyio.wait_all_tasks_blocked()
        await line.send_eof()
        select.select([line.socket], [], [])  # so that one pass of the loop has both
        asyncio.get_running_loop().call_soon(tasks.cancel_scope.cancel)

    assert not caplog.records
