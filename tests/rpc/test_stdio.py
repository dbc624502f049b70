import subprocess
import sys

import pytest

ECHO = """
import asyncio, os
from acp_server.rpc.stdio import Stdio

os.set_blocking(0, False)
os.set_blocking(1, False)
stdio = Stdio()

async def echo():
    async for data in stdio.receive():
        stdio.send(data)

asyncio.run(echo())
stdio.flush(30)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="its pipes always block")
def test_pipes_that_were_left_non_blocking_lose_nothing():
    data = b"more than a pipe holds\n" * 200_000

    echoed = subprocess.run([sys.executable, "-c", ECHO], input=data, capture_output=True, timeout=30).stdout

    assert len(echoed) == len(data)
