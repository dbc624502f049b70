"""What a draft costs its commands on each stage, beside the same command in the same sandbox with no draft.

python -m tests.benchmarks.draft_commands [--files 200000] [--rounds 30] [STAGE…]
"""

import argparse
import os
import statistics
import subprocess
import time
from contextlib import nullcontext

import anyio

from acp_server.conversations.conversation import Conversation
from acp_server.features.drafts.log import open_draft
from acp_server.features.shell.command import ShellCommand, ShellOptions
from acp_server.features.shell.sandboxing.sandbox import Sandbox
from acp_server.features.shell.shell import Shell
from acp_server.workspace.workspace import Workspace
from tests.support.project import Project
from tests.support.stages import STAGES, set_stage

FILES_IN_A_FOLDER = 100
DRAFTED_FILES = 10


def fill(project, count):
    for number in range(count):
        folder = number // FILES_IN_A_FOLDER
        project.write(f"src/{folder // 50}/{folder}/{number}.txt", f"File {number}\n" * 20)
    subprocess.run(["git", "init", "-q"], cwd=project.root, check=True)
    os.sync()  # or the first unmount would wait for all of this to be written


async def measure(project, stage, rounds):
    root, env, options = project.root, project.env, ShellOptions(sandbox=project.env.get("GEMINI_SANDBOX"))
    workspace, private = Workspace(root, None), project.scratch / stage
    async with anyio.create_task_group() as tasks:
        sandbox = Sandbox(env, lambda: [root], private / "scratch", lambda: options)
        shell = Shell(tasks, None, env, private / "scratch", lambda: options, sandbox)

        async def run(line, draft=None):
            started, command = time.perf_counter(), ShellCommand(line, root)
            around = shell.in_draft(draft).around(workspace, [], command) if draft else nullcontext(command)
            async with around as staged, shell.running(staged) as job:
                assert (await job.process.follow()).succeeded, job.process.output.text()
            return (time.perf_counter() - started) * 1000

        await run("sh -c :")
        started = time.perf_counter()
        draft = open_draft(workspace, Conversation("benchmark"), private / "blobs", private / "draft")
        await run("sh -c :", draft)
        opened = (time.perf_counter() - started) * 1000

        await run(f"for n in $(seq {DRAFTED_FILES}); do echo more >> src/0/0/$n.txt; done", draft)
        assert len(draft.paths) == DRAFTED_FILES
        pairs = [(await run("sh -c :"), await run("sh -c :", draft)) for _ in range(rounds)]
        await sandbox.close()
        tasks.cancel_scope.cancel()
    plain, added = statistics.median(one for one, _ in pairs), statistics.median(two - one for one, two in pairs)
    print(f"{stage:8} opens in {opened - plain:8.1f} ms, and adds {added:7.1f} ms to a command of {plain:.1f} ms")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("stages", nargs="*", default=STAGES)
    parser.add_argument("--files", type=int, default=200_000)
    parser.add_argument("--rounds", type=int, default=30)
    arguments = parser.parse_args()
    project = Project("http://127.0.0.1:9")
    try:
        os.environ["HOME"], usual = str(project.home), dict(project.env)
        fill(project, arguments.files)
        print(f"{arguments.files:,} files, of which {DRAFTED_FILES} are drafted; medians of {arguments.rounds}")
        for stage in arguments.stages:
            project.env = dict(usual)
            set_stage(project, stage)
            anyio.run(measure, project, stage, arguments.rounds)
    finally:
        project.remove()


if __name__ == "__main__":
    main()
