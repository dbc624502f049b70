"""Shows the hooks for edits each path that a move, a deletion or a patch reaches, as an edit of it."""

import os
from collections.abc import Awaitable, Callable, Iterator, Sequence
from pathlib import Path

import anyio

from acp_server.agent.tool import Reach, ToolError
from acp_server.base.values import value_type
from acp_server.features.hooks.answers import Answers
from acp_server.features.hooks.hook import Hook
from acp_server.models.wire import Json
from acp_server.policy.tool_names import EDIT_TOOLS, WRITE_FILE, as_other_edit, stand_in_arguments

_PATHS_AT_ONCE = 4


@value_type
class StandIn:
    """A call that these hooks are told of, although it was not made."""

    hooks: Sequence[Hook]
    tool: str
    args: Json
    has_text: bool = False  # its arguments are the real ones, and no blanks


def stand_ins(
    reach: Reach, hooks_for: Callable[[Sequence[str]], Sequence[Hook]], name: Callable[[Path], str], *, has_run: bool
) -> Iterator[StandIn]:
    """Each hook for edits hears of a path once, by a tool that it matches."""

    def edit(path: Path, tool: str, args: Json, *, has_text: bool) -> Iterator[StandIn]:
        if not has_run or os.path.isfile(path):  # a formatter would fail on a file that has gone
            first = hooks_for([tool])
            yield StandIn(first, tool, args, has_text)
            others = [hook for hook in hooks_for(EDIT_TOOLS) if hook not in first]
            yield StandIn(others, *as_other_edit(tool, args), has_text)

    for call in reach.equivalents:
        if call.tool in EDIT_TOOLS:
            yield from edit(call.paths[0], call.tool, call.args, has_text=True)
        else:
            yield StandIn(hooks_for([call.tool]), call.tool, call.args, has_text=True)
    for each in [call.reach for call in reach.equivalents] or [reach]:
        for path in each.edits:
            yield from edit(path, WRITE_FILE, stand_in_arguments(WRITE_FILE, name(path)), has_text=False)


async def fire_for_each(
    fire: Callable[[Sequence[Hook], Json], Awaitable[Answers]], fields: Json, calls: Iterator[StandIn]
) -> Answers:
    """`fields` describe the real call. The answers are each hook's distinct ones, up to the first refusal."""
    waiting = (call for call in calls if call.hooks)
    answers: list[tuple[StandIn, Answers]] = []

    async def work() -> None:
        for call in waiting:
            told = {"tool_name": call.tool, "tool_input": call.args, "original_request_name": fields["tool_name"]}
            answers.append((call, answer := await fire(call.hooks, fields | told)))
            if answer.denial or answer.stop:
                waiting.close()

    async with anyio.create_task_group() as workers:
        for _ in range(_PATHS_AT_ONCE):
            workers.start_soon(work)
    outputs = []
    for call, answer in answers:
        for change in () if "tool_response" in fields else answer.each(lambda output: output.tool_input):
            _refuse_change(call, change)
        outputs += [output for output in answer.outputs if output not in outputs]
    return Answers(outputs)


def _refuse_change(call: StandIn, change: Json) -> None:
    """The real call cannot take a hook's other arguments, and must not run as if the hook had agreed to it."""
    name = call.args.get("file_path") or call.args["source"]
    if not isinstance(path := change.get("file_path", name), str) or Path(path) != Path(name):
        raise ToolError(f"Not run: a hook sends writes of {name} to {path} instead.")
    if call.has_text and any(change.get(key, value) != value for key, value in call.args.items() if key != "file_path"):
        raise ToolError(f"Not run: a hook alters this change to {name}, which it can do only to a call of {call.tool}.")
