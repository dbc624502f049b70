"""The tools that list, read and stop background jobs, the same list for the user, and the news of their ends."""

import dataclasses

import anyio
from pydantic import Field

from acp_server.agent.tool import CallContext, Invocation, Params, Result, Tool, ToolError, define
from acp_server.base.display import Kind, Verbatim
from acp_server.base.markdown import fenced, inert
from acp_server.base.terminal_text import one_line
from acp_server.features.shell.process import Process
from acp_server.features.shell.shell import Shell

MAX_DELAY_MS = 300_000
_WAIT_MS = 30_000
_LINES = 100
_NEWS_LINES, _NEWS_CHARACTERS = 10, 2_000
_NO_JOBS = "No background jobs have been started in this session."


class ListParams(Params):
    pass


class StopParams(Params):
    pid: int


class ReadParams(Params):
    pid: int
    lines: int = Field(_LINES, ge=1, description="How many, from the end.")
    delay_ms: int = Field(0, description="Wait this long first, or until the job ends.")
    wait_for: str = Field("", max_length=1_000, description="Stop waiting once new output has this text.")


class ListJobs(Invocation):
    title = "List background jobs"

    def __init__(self, shell: Shell) -> None:
        self._shell = shell

    async def run(self, context: CallContext) -> Result:
        return _plain(_listing(self._shell) or _NO_JOBS)


class ReadJob(Invocation):
    def __init__(self, shell: Shell, params: ReadParams) -> None:
        self._shell, self._params = shell, params

    @property
    def title(self) -> str:
        return f"Read the output of job {self._params.pid}"

    async def run(self, context: CallContext) -> Result:
        process = _find(self._shell, self._params.pid)
        words = self._params.wait_for.strip()
        seconds = min(self._params.delay_ms or (_WAIT_MS if words else 0), MAX_DELAY_MS) / 1000
        is_missing = not await _wait(process, words, seconds) and words
        report, notes = _report(process, self._params.lines), await self._shell.explain(self._shell.jobs[process.pid])
        if is_missing:
            notes.insert(0, f"No new output had {words!r}" + ("." if process.ending else f" within {seconds:g} s."))
        return dataclasses.replace(report, text="\n".join([report.text, *notes]))


class StopJob(Invocation):
    def __init__(self, shell: Shell, params: StopParams) -> None:
        self._shell, self._pid = shell, params.pid

    @property
    def title(self) -> str:
        job = self._shell.jobs.get(self._pid)
        return f"Stop job {self._pid}" + (f": {one_line(job.command.line)}" if job else "")

    async def run(self, context: CallContext) -> Result:
        process = _find(self._shell, self._pid)
        await process.stop("Stopped on request.")
        await process.wait()
        return _report(process, _LINES)


def job_tools(shell: Shell) -> list[Tool]:
    return [
        define("list_background_processes", Kind.READ, ListParams, lambda _, __: ListJobs(shell)),
        define("read_background_output", Kind.READ, ReadParams, lambda params, _: ReadJob(shell, params)),
        define("stop_background_process", Kind.OTHER, StopParams, lambda params, _: StopJob(shell, params)),
    ]


async def answer_about_jobs(shell: Shell, words: str) -> str:
    """`/shells`. What the user sees here is still news to the model."""
    jobs = {str(pid): job.process for pid, job in shell.jobs.items()}
    match words.lower().split():
        case [pid] if pid in jobs:
            output = jobs[pid].output
            return f"{fenced(output.hide(output.last_lines(_LINES)) or 'No output.')}\n\n{inert(_state(jobs[pid]))}"
        case ["stop" | "kill", pid] if pid in jobs:
            await jobs[pid].stop("The user stopped it.")
            await jobs[pid].wait()
            return f"Job {pid} has ended."
    usage = "Add a job's pid to see its output, or `stop` and its pid to end it."
    return f"{fenced(_listing(shell))}\n\n{usage}" if jobs else _NO_JOBS


def ended_jobs(shell: Shell, *, with_output: bool) -> str:
    """The news of each job whose end the model has not heard of. It is given once."""
    news = []
    for pid, job in shell.jobs.items():
        if job.process.ending and not job.process.is_end_told:
            job.process.is_end_told = True
            news.append(f"Background job {pid} has ended: {one_line(job.command.line)}\n{job.process.ending}")
            if with_output and (output := job.process.output.hide(job.process.output.last_lines(_NEWS_LINES))):
                news.append(fenced(output[-_NEWS_CHARACTERS:].replace("</notice>", "<\\/notice>")))
    return "\n".join(news)


async def _wait(process: Process, words: str, seconds: float) -> bool:
    """Whether the words came, before the job's end and the time's."""
    if not words:
        await process.wait(seconds)
        return False
    has_come = False

    async def watch() -> None:
        nonlocal has_come
        await process.output.wait_for(words, process.read_up_to)
        has_come = True
        tasks.cancel_scope.cancel()

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(watch)
        await process.wait(seconds)
        await anyio.lowlevel.checkpoint()  # the last output may have had them
        tasks.cancel_scope.cancel()
    return has_come


def _listing(shell: Shell) -> str:
    return "\n".join(
        f"pid {pid}: {one_line(job.command.line)}\n  {_state(job.process)}" for pid, job in shell.jobs.items()
    )


def _state(process: Process) -> str:
    return str(process.ending or "Running.")


def _find(shell: Shell, pid: int) -> Process:
    if pid not in shell.jobs:
        known = f"The jobs are:\n{_listing(shell)}" if shell.jobs else _NO_JOBS
        raise ToolError(f"No background job has pid {pid}. {known}")
    return shell.jobs[pid].process


def _report(process: Process, lines: int) -> Result:
    output = process.output.last_lines(lines)
    process.read_up_to, process.is_end_told = process.output.size, process.ending is not None
    return _plain(f"Output:\n{output}\n{_state(process)}" if output else f"No output.\n{_state(process)}")


def _plain(text: str) -> Result:
    return Result(text, [Verbatim(text)])
