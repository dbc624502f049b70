"""Running the hooks of one event, together or in turn. A failure is told to the user, and never raised."""

import datetime
import inspect
import json
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import anyio
import webencodings
from anyio.abc import TaskGroup

from acp_server.agent.observations import HookRan
from acp_server.base.command_lines import shell_argv
from acp_server.base.markdown import code
from acp_server.base.processes import TooMuchOutputError, run_bounded
from acp_server.base.threads import in_thread
from acp_server.base.told import Told
from acp_server.config.masking import shown
from acp_server.features.hooks.answers import Answers, Output, from_exit, read_output
from acp_server.features.hooks.hook import Event, Hook, HookContext, HookError
from acp_server.features.hooks.registry import Registry
from acp_server.models.wire import Json

MAX_HOOKS_AT_ONCE = 16
MAX_MESSAGE_LENGTH = 10_000
SLOW_SECONDS = 3
_LABEL_LENGTH = 60

Tell = Callable[[str], None]
MAX_OUTPUT_BYTES = 16_000_000
_NAMES = "GEMINI_PROJECT_DIR|GEMINI_CWD|GEMINI_PLANS_DIR|GEMINI_SESSION_ID|CLAUDE_PROJECT_DIR"
_QUOTED_OR_VARIABLE = re.compile(rf"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|(\$(?:{_NAMES})\b|\$\{{(?:{_NAMES})\}})""", re.S)


def masked(text: str, env: Mapping[str, str]) -> str:
    """A command may hold a token, written out or expanded from a variable."""
    return str(json.loads(shown(text, env)))


class Runner:
    def __init__(self, registry: Registry, context: HookContext) -> None:
        self._registry, self._context = registry, context
        self._slots = anyio.Semaphore(MAX_HOOKS_AT_ONCE)
        self._told = Told()  # a hook that fails on every chunk is named once

    async def fire(self, hooks: Sequence[Hook], fields: Json, tell: Tell) -> Answers:
        """The hooks are all of one event."""
        outputs: dict[int, Output] = {}

        async def run(index: int, given: Json) -> None:
            async with self._slots:
                outputs[index] = await self._run(hooks[index], given, tell)

        if any(hook.sequential for hook in hooks):
            for index, hook in enumerate(hooks):
                await run(index, fields)
                fields = _passed_on(hook.event, fields, outputs[index])
        else:
            async with anyio.create_task_group() as together:
                for index in range(len(hooks)):
                    together.start_soon(run, index, fields)
        await anyio.lowlevel.checkpoint_if_cancelled()
        return Answers([(self._label(hook), outputs[index]) for index, hook in enumerate(hooks)])

    async def _run(self, hook: Hook, fields: Json, tell: Tell) -> Output:
        written: Mapping[str, Any] | None = None
        began = anyio.current_time()
        async with anyio.create_task_group() as waiting:
            if self._registry.options.notifications:
                waiting.start_soon(self._remark_if_slow, hook, tell)
            try:
                with anyio.fail_after(hook.seconds):
                    written = await self._answer_of(hook, self._input(hook.event, fields))
            except TimeoutError:
                way_out = "Raise its `timeout`, which is in milliseconds."
                self._complain(hook, f"gave no answer in {hook.seconds:g} s. {way_out}", tell)
            except HookError as error:
                self._complain(hook, str(error), tell)
            waiting.cancel_scope.cancel()
        self._report(hook, anyio.current_time() - began, succeeded=written is not None)
        output, faults = read_output(written or {})
        if faults:
            self._complain(hook, f"gave fields that are not used. {faults}.", tell)
        if output.system_message and hook.event is not Event.BEFORE_TOOL_SELECTION:
            tell(self._context.redactor.hide(output.system_message)[:MAX_MESSAGE_LENGTH])
        return output

    async def _answer_of(self, hook: Hook, given: str) -> Mapping[str, Any]:
        if callable(hook.action):
            return await _call(hook.action, json.loads(given))
        context = self._context
        env = {
            **context.environment(),
            **dict.fromkeys(("GEMINI_PROJECT_DIR", "GEMINI_CWD", "CLAUDE_PROJECT_DIR", "PWD"), str(context.root)),
            "GEMINI_PLANS_DIR": str(context.plans),
            "GEMINI_SESSION_ID": context.session_id,
            **hook.env,
        }
        return from_exit(*await run_line(hook.action, given.encode(errors="replace"), context.root, env, context.tasks))

    def _input(self, event: Event, fields: Json) -> str:
        context = self._context
        now = datetime.datetime.now(datetime.UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        common = {
            "session_id": context.session_id,
            "transcript_path": str(context.transcript),
            "cwd": str(context.root),
            "hook_event_name": event,
            "timestamp": now,
        }
        # Compact, since scripts without a JSON parser look for text such as "tool_name":"replace".
        return context.redactor.hide_known(json.dumps(common | fields, ensure_ascii=False, separators=(",", ":")))

    async def _remark_if_slow(self, hook: Hook, tell: Tell) -> None:
        await anyio.sleep(SLOW_SECONDS)
        self._tell_once(f"Waiting for the {self._label(hook)}.", tell)

    def _complain(self, hook: Hook, what: str, tell: Tell) -> None:
        self._tell_once(f"The {self._label(hook)}, from {hook.source}, {self._context.redactor.hide(what)}", tell)

    def end_turn(self) -> None:
        """A hook that goes on failing is named again in the next turn."""
        self._told = Told()

    def _tell_once(self, text: str, tell: Tell) -> None:
        if self._told.is_new(text):
            tell(text)

    def _report(self, hook: Hook, seconds: float, *, succeeded: bool) -> None:
        unnamed, is_function = hook.name == hook.action, callable(hook.action)
        self._context.report(HookRan(str(hook.event), self._name(hook), unnamed, is_function, seconds, succeeded))

    def _name(self, hook: Hook) -> str:
        return self._context.redactor.hide(masked(hook.name, self._registry.configuration.env))

    def _label(self, hook: Hook) -> str:
        name = self._name(hook)
        return f"{hook.event} hook {code(name if len(name) <= _LABEL_LENGTH else name[:_LABEL_LENGTH] + '…')}"


async def _call(function: Callable[[Json], Any], given: Json) -> Mapping[str, Any]:
    """A plain function gets a thread, so that it may block. Its answer goes through JSON, as a command's does."""
    try:
        if inspect.iscoroutinefunction(function):
            answer = function(given)
        else:
            answer = await in_thread(function, given)
        answer = json.loads(json.dumps(await answer if inspect.isawaitable(answer) else answer))
    except Exception as error:
        raise HookError(f"failed with {type(error).__name__}: {error}") from None
    if answer is not None and not isinstance(answer, dict):
        raise HookError(f"returned a {type(answer).__name__}. Return a dict, or None.")
    return answer or {}


def _passed_on(event: Event, fields: Json, output: Output) -> Json:
    """The next hook in a sequence sees what this one changed."""
    match event:
        case Event.BEFORE_TOOL:
            return fields | {"tool_input": fields["tool_input"] | output.tool_input}
        case Event.BEFORE_AGENT if output.additional_context:
            return fields | {"prompt": f"{fields['prompt']}\n\n{output.additional_context}"}
        case Event.BEFORE_MODEL if output.llm_request:
            change = output.llm_request.model_dump(by_alias=True, exclude_unset=True)
            return fields | {"llm_request": fields["llm_request"] | change}
        case Event.AFTER_MODEL if output.llm_response:
            change = output.llm_response.model_dump(by_alias=True, exclude_unset=True)
            text = "".join(output.llm_response.candidates[0].content.parts)
            return fields | {"llm_response": fields["llm_response"] | change | {"text": text}}
    return fields


def with_variables_whole(line: str, env: Mapping[str, str]) -> str:
    """`$GEMINI_PROJECT_DIR/check.sh` is the documented spelling, and must work in a folder with a space in its name."""
    if sys.platform == "win32":
        from acp_server.base.powershell import with_values

        return with_values(line, rf"\$(\{{)?(?P<name>{_NAMES})\b(?(1)\}})", env)
    return _QUOTED_OR_VARIABLE.sub(lambda found: f'"{found[1]}"' if found[1] else found[0], line)


async def run_line(
    line: str, stdin: bytes, cwd: Path, env: Mapping[str, str], tasks: TaskGroup
) -> tuple[int, str, str]:
    """The exit code, stdout and stderr. What the command leaves running lasts until `tasks` is cancelled."""
    try:
        argv = shell_argv(with_variables_whole(line, env), env)
        done = await run_bounded(argv, stdin, cwd, env, MAX_OUTPUT_BYTES, leftovers=tasks)
    except (OSError, ValueError) as error:
        raise HookError(f"could not be started: {error}.") from None
    except TooMuchOutputError:
        raise HookError(f"was stopped: it wrote more than {MAX_OUTPUT_BYTES // 1_000_000} MB.") from None
    return done.code, webencodings.decode(done.stdout, "utf-8")[0], webencodings.decode(done.stderr, "utf-8")[0]
