import re
from pathlib import Path

from acp_server.features.shell.output import HEAD_BYTES, TAIL_BYTES
from tests.benchmarks.limits.trials import after, exactly, naming, saying, trial
from tests.support.editor import ZED
from tests.support.gemini import call, shell, together
from tests.support.stages import set_stage


def printing(count):
    return f"head -c {count} /dev/zero | tr '\\0' x"


def saved_size(said):
    return Path(re.search(r" in (/\S+)\.?\]", said)[1].removesuffix(".")).stat().st_size


async def both_ends(bench):
    said = await bench.result(shell(printing(HEAD_BYTES + TAIL_BYTES + 1)))
    exactly(HEAD_BYTES + TAIL_BYTES + 1, saved_size(said), "bytes saved")
    return [len(run) for run in re.findall("x{100,}", said)]


@trial("features.shell.output.HEAD_BYTES")
async def start_of_output(bench, limit):
    return exactly(limit, (await both_ends(bench))[0], "bytes shown, and all saved")


@trial("features.shell.output.TAIL_BYTES")
async def end_of_output(bench, limit):
    return exactly(limit, (await both_ends(bench))[1], "bytes shown, and all saved")


@trial("features.shell.output.FILE_BYTES")
async def saved_output(bench, limit):
    said = await bench.result(shell(printing(limit + 1)))
    exactly(limit, saved_size(said), "bytes saved")
    return naming(limit, said)


@trial("base.runner.unix.SCREEN_BYTES")
async def terminal(bench, limit):
    editor = await bench.open(ZED)
    await bench.result(shell(f"{printing(limit + 1)}; echo; echo The end"))
    (shown,) = (each.text for each in editor.terminals.values())
    saying(shown[-100:], "The end")
    return saying(shown, "Too much output")


@trial("features.shell.shell.MAX_RUNNING_JOBS")
async def jobs(bench, limit):
    job = shell("sleep 100", is_background=True)
    for _ in range(limit // 4):
        await bench.result(together(*[job] * 4))
        assert not any("jobs are running" in result for result in bench.model.results)
    return naming(limit, await bench.result(job), "stop_background_process")


@trial("features.shell.job_tools.MAX_DELAY_MS", waits=300)
async def delay(bench, limit):
    pid = re.search(r"\d+", await bench.result(shell("sleep 400", is_background=True)))[0]
    saying(await bench.result(call("read_background_output", pid=int(pid), delay_ms=limit + 30_000)), "Running")
    return after(limit // 1000, bench.slowest, "Answered")


@trial("features.shell.sandboxing.permissions.MAX_GRANTED_PATHS")
async def grant(bench, limit):
    paths = [str(bench.path(name)) for name in bench.files("{}.txt", limit + 1)]
    for kind in ("read", "write"):
        said = naming(limit, await bench.result(shell("true", additional_permissions={"fileSystem": {kind: paths}})))
    return said


async def hooks_put_back(bench, repositories, line):
    for folder in repositories:
        bench.write(f"{folder}/.git/HEAD", "ref: refs/heads/main\n")
    bench.script("plant", 'for each; do mkdir "$each/.git/hooks"; : > "$each/.git/hooks/pre-commit"; done')
    (await bench.open()).answer = "reject_once"
    await bench.result(shell(line))
    return sum(not bench.path(f"{folder}/.git/hooks/pre-commit").exists() for folder in repositories)


@trial("features.shell.git.guard.MAX_WORDS_FOLLOWED")
async def repositories_named(bench, limit):
    deep = [f"vendor/{number}" for number in range(limit)]
    return exactly(limit, 1 + await hooks_put_back(bench, deep, f"./plant {' '.join(deep)}"), "words followed")


@trial("features.shell.git.guard.MAX_FOLDERS_SEARCHED")
async def repositories_inside(bench, limit):
    inside = [f"r{number}" for number in range(limit + 1)]
    return exactly(limit, await hooks_put_back(bench, inside, "./plant r*"), "repositories compared")


@trial("config.ssh_config.MAX_INCLUDED_FILES")
async def included_by_ssh(bench, limit):
    bench.write("~/.ssh/config", "Include conf.d/*\n")
    bench.files("~/.ssh/conf.d/{}", limit + 1, "# shown\n")
    said = await bench.result(shell("cat ~/.ssh/config ~/.ssh/conf.d/* 2>/dev/null"))
    return exactly(limit, said.count("# shown"), "files shown")


@trial("features.shell.command_tool.MAX_COMMAND_BYTES")
async def command(bench, limit):
    return naming(limit, await bench.result(shell("#" * (limit + 1))))


@trial("features.shell.drafting.harvest.MAX_FILES")
async def changes_in_a_draft(bench, limit):
    await bench.open(mode="draft")
    return naming(limit, await bench.result(shell(f"seq {limit + 1} | xargs touch")), "None of the command's changes")


@trial("features.shell.drafting.harvest.MAX_BYTES")
async def bytes_changed_in_a_draft(bench, limit):
    await bench.open(mode="draft")
    said = await bench.result(shell(f"seq 10 | xargs truncate -s {limit // 10 + 1}"))
    return naming(limit, said, "None of the command's changes")


async def in_a_copy(bench):
    set_stage(bench.project, "mounted")
    await bench.open(mode="draft")
    return await bench.result(shell("true"))


@trial("features.shell.drafting.survey.MAX_COPIED_FILES")
async def files_copied(bench, limit):
    bench.crowd("many", limit + 1)
    return naming(limit, await in_a_copy(bench), "was not run")


@trial("features.shell.drafting.survey.MAX_COPIED_BYTES")
async def bytes_copied(bench, limit):
    bench.sparse("large.bin", limit + 1)
    return naming(limit, await in_a_copy(bench), "was not run")
