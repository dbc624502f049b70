"""Shows the hooks for edits each path that a move or a deletion makes or removes, as a write of it."""

from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

import anyio

from acp_server.agent.tool import ToolError
from acp_server.features.hooks.answers import Answers
from acp_server.features.hooks.hook import Hook
from acp_server.models.wire import Json
from acp_server.policy.tool_names import WRITE_FILE, stand_in_arguments

_PATHS_AT_ONCE = 4


async def fire_for_each(
    fire: Callable[[Sequence[Hook], Json], Awaitable[Answers]],
    hooks: Sequence[Hook],
    fields: Json,
    names: Sequence[str],
) -> Answers:
    """`fields` describe the real call. The answers are each hook's distinct ones, up to the first refusal."""
    by_tool: dict[str, list[Hook]] = {}
    for hook in hooks:
        by_tool.setdefault(WRITE_FILE if hook.matches([WRITE_FILE]) else "replace", []).append(hook)
    waiting = ((tool, name) for name in names for tool in by_tool)
    answers: dict[tuple[str, str], Answers] = {}

    async def work() -> None:
        for tool, name in waiting:
            call = {"tool_name": tool, "tool_input": stand_in_arguments(tool, name)}
            given = fields | call | {"original_request_name": fields["tool_name"]}
            answers[tool, name] = answer = await fire(by_tool[tool], given)
            if answer.denial or answer.stop:
                waiting.close()

    async with anyio.create_task_group() as workers:
        for _ in range(_PATHS_AT_ONCE):
            workers.start_soon(work)
    outputs = []
    for (_, name), answer in answers.items():
        for change in () if "tool_response" in fields else answer.each(lambda output: output.tool_input):
            if not isinstance(path := change.get("file_path", name), str) or Path(path) != Path(name):
                raise ToolError(f"Not run: a hook sends writes of {name} to {path} instead.")
        outputs += [output for output in answer.outputs if output not in outputs]
    return Answers(outputs)
