"""What a trivial command costs as a direct child of the server, in the default sandbox, beside bash alone.

Run: python tests/benchmarks/commands.py
"""

import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import anyio

from acp_server.features.shell.command import ShellCommand, ShellOptions
from acp_server.features.shell.sandboxing.sandbox import Sandbox
from acp_server.features.shell.shell import Shell

ROUNDS = 100


async def main(folder):
    ours, bare = [], []
    async with anyio.create_task_group() as tasks:
        sandbox = Sandbox(os.environ, lambda: [folder], folder / "scratch", ShellOptions)
        shell = Shell(tasks, None, os.environ, folder / "scratch", ShellOptions, sandbox)
        for _ in range(ROUNDS):
            started = time.perf_counter()
            async with shell.running(ShellCommand("echo out", folder)) as job:
                await job.process.follow()
            between = time.perf_counter()
            subprocess.run(["bash", "-c", "echo out"], capture_output=True, check=True)
            ours.append(between - started)
            bare.append(time.perf_counter() - between)
            assert job.process.output.text() == "out"
        print(f"sandbox: {await sandbox.describe()}")
        await sandbox.close()
        tasks.cancel_scope.cancel()
    print(f"runner {statistics.median(ours) * 1000:.1f} ms, bash alone {statistics.median(bare) * 1000:.1f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        anyio.run(main, Path(scratch))
