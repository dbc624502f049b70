"""The Brain's own tools. Each is described for the model in `descriptions/NAME.md`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

import anyio
from pydantic import Field, PositiveInt

from acp_server.agent.tool import CallContext, Invocation, P, Params, Result, Tool, ToolError, define
from acp_server.base.display import Kind
from acp_server.base.errors import ExplainedError
from acp_server.bot.brain.evidence import MAX_ANSWER_LENGTH, Evidence, Resource
from acp_server.bot.brain.lessons import MAX_ENTRY_LENGTH, Ledger
from acp_server.bot.brain.testbed import Testbed
from acp_server.bot.brain.untrusted import wrap
from acp_server.bot.brain.workbench import Workbench
from acp_server.bot.publish.parcel import MAX_TEXT_LENGTH, Title
from acp_server.config.files import packaged_text, read_text

_LATEST_ROWS = 200


class _Query(Params):
    resource: Resource
    number: PositiveInt | None = Field(None, description="Of the issue or pull request.")
    state: Literal["open", "closed", "all"] = Field("open", description="For `issues` and `pulls`.")
    page: PositiveInt = 1


class _Metric(Params):
    name: Annotated[str, Field(min_length=1)] = Field(description="A metric's name, or part of it.")


class _Lesson(Params):
    ledger: Ledger
    key: Annotated[str, Field(pattern=r"^[a-z0-9-]{1,60}$")] = Field(description="Such as `slow-first-reviews`.")
    text: Annotated[str, Field(min_length=1, max_length=MAX_ENTRY_LENGTH)]


class _Staging(Params):
    title: Title = Field(description="One imperative line.")
    description: Annotated[str, Field(min_length=1, max_length=MAX_TEXT_LENGTH)]
    files: tuple[str, ...] = Field((), description="Those that you wrote or edited.")
    delete: tuple[str, ...] = ()
    executable: tuple[str, ...] = Field((), description="Scripts that must be able to run.")


class _Command(Params):
    command: Annotated[str, Field(min_length=1)]


def evidence_tools(evidence: Evidence, timeseries: Path) -> list[Tool]:
    def query(given: _Query) -> str:
        if given.resource.needs_number and not given.number:
            raise ToolError(f"`{given.resource}` needs `number`.")
        return evidence.query(given.resource, given.number, given.state, given.page)

    def history(given: _Metric) -> str:
        rows = [row for row in (read_text(timeseries) or "").split("\n")[1:] if given.name in row]
        return wrap("\n".join(reversed(rows[-_LATEST_ROWS:])) or "None.", MAX_ANSWER_LENGTH)

    return [_tool("query_github", Kind.READ, _Query, query), _tool("metric_history", Kind.READ, _Metric, history)]


def lesson_tool(record: Callable[[Ledger, str, str], None]) -> Tool:
    def note(given: _Lesson) -> str:
        record(given.ledger, given.key, given.text)
        return "Recorded."

    return _tool("record_lesson", Kind.OTHER, _Lesson, note)


def staging_tool(bench: Workbench) -> Tool:
    def stage(given: _Staging) -> str:
        bench.stage(given.title, given.description, given.files, given.delete, given.executable)
        return "Staged. If you edit these files again, stage them again." if bench.staged else "Nothing is staged."

    return _tool("stage_change", Kind.OTHER, _Staging, stage)


def testing_tool(testbed: Testbed) -> Tool:
    text = packaged_text(__file__, "descriptions/run_command.md")
    return define("run_command", Kind.OTHER, _Command, lambda given, _: _Test(testbed, given.command), description=text)


def _tool(name: str, kind: Kind, params: type[P], act: Callable[[P], str]) -> Tool:
    text = packaged_text(__file__, f"descriptions/{name}.md")
    return define(name, kind, params, lambda given, _: _Blocking(name, lambda: act(given)), description=text)


class _Blocking(Invocation):
    def __init__(self, name: str, act: Callable[[], str]) -> None:
        self._name, self._act = name, act

    @property
    def title(self) -> str:
        return self._name

    async def run(self, context: CallContext) -> Result:
        try:
            return Result(await anyio.to_thread.run_sync(self._act))
        except ExplainedError as error:
            raise ToolError(str(error)) from error


class _Test(Invocation):
    def __init__(self, testbed: Testbed, line: str) -> None:
        self._testbed, self._line = testbed, line

    @property
    def title(self) -> str:
        return self._line

    async def run(self, context: CallContext) -> Result:
        try:
            ending, output = await self._testbed.run(self._line)
        except (OSError, ValueError) as error:
            raise ToolError(f"The command was not run: {error}") from error
        return Result(f"{ending}\n{wrap(output or 'No output.', MAX_ANSWER_LENGTH)}")
