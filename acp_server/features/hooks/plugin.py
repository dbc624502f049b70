"""Fires each event at its moment, and acts on the answers. What runs hooks is imported when the first one fires."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING

import anyio

from acp_server.agent.agent import Agent, UserHooks
from acp_server.agent.events import Stop
from acp_server.agent.gate import run_call
from acp_server.agent.plugin import Call, Command, Halt, Plugin, Refusal
from acp_server.agent.tool import Invocation, Result, ToolError
from acp_server.base.display import Card, Verbatim
from acp_server.base.told import Told
from acp_server.conversations.entries import Prompted, Replied, Rewound
from acp_server.features.hooks.hook import Event, Hook, HookContext
from acp_server.features.hooks.registry import Registry
from acp_server.models.wire import Json, Model, Part, text_in
from acp_server.policy.tool_names import DELETE_FILE, EDIT_TOOLS, MOVE_FILE

if TYPE_CHECKING:
    from acp_server.features.hooks.answers import Answers, TailCall
    from acp_server.features.hooks.runner import Runner, Tell

MAX_TAIL_CALLS = 8
MAX_RETRIES = 10
SESSION_END_SECONDS = 3
_NOT_IN_THE_DRAFT = (
    "Your hooks run on your real files. They do not see the draft, and what they change is not part of it."
)


class _Exchange:
    """What hooks are told of a turn, and what they have asked of it."""

    prompt: str | None = None  # the user's first words, before any hook added to them
    answer_start = 0  # the place in the log at which the answer begins, once one has been turned down
    retries = 0
    stop = ""  # from an AfterTool hook; acted on once the call's result is logged


class Hooks(Plugin, UserHooks):
    def __init__(self, registry: Registry, context: HookContext, tell: "Tell", *, resumed: bool = False) -> None:
        """`tell` reaches the user outside a turn."""
        self._registry, self._context, self._tell = registry, context, tell
        self._source = "resume" if resumed else "startup"
        self._started: list[Hook] = []
        self._starting = anyio.Lock(fast_acquire=True)
        self._prompted = self._told_of_draft = False
        self._start_notes: list[str] = []
        self._told = Told()

    @functools.cached_property
    def _runner(self) -> "Runner":
        from acp_server.features.hooks.runner import Runner

        return Runner(self._registry, self._context)

    def commands(self) -> Sequence[Command]:
        hint = "[enable NAME | disable NAME | enable-all | disable-all]"
        return [Command("hooks", "List hooks, or switch them on and off", self._command, hint)]

    async def start(self) -> None:
        """Run the SessionStart hooks that have not run. A project's may have to wait for the trust question."""
        async with self._starting:
            due = self._registry.matching(Event.SESSION_START, [self._source])
            if hooks := [hook for hook in due if hook not in self._started]:
                answers = await self._runner.fire(hooks, {"source": self._source}, self._tell)
                self._started += hooks
                self._start_notes += filter(None, [answers.context])

    async def before_prompt(self, agent: Agent) -> None:
        for problem in filter(self._told.is_new, self._registry.problems()):
            agent.notice(problem)
        if not self._prompted:
            await self.start()
            self._prompted = True

    async def before_words(self, agent: Agent, words: Sequence[Part]) -> Sequence[Part]:
        text, turn = text_in(words), agent.turn.state[_Exchange]
        if turn.prompt is None:
            turn.prompt = text
        if not (answers := await self._fire(agent, Event.BEFORE_AGENT, lambda: {"prompt": text})):
            return words
        if answers.denial:
            raise (Halt if answers.stop else Refusal)(Stop.END_TURN, answers.denial)
        if answers.stop:
            agent.conversation.append(Prompted([text], words))
            raise Halt(Stop.END_TURN, answers.stop)
        return [*words, {"text": answers.context}] if answers.context else words

    async def before_turn(self, agent: Agent, prompt: Sequence[Part]) -> Sequence[Part]:
        if agent.name:
            return prompt
        notes, self._start_notes = self._start_notes, []
        return [*(Part(text=note) for note in notes), *prompt]

    async def before_step(self, agent: Agent) -> None:
        if reason := agent.turn.state[_Exchange].stop:
            raise Halt(Stop.END_TURN, reason)

    def around_model(self, agent: Agent, model: Model) -> Model:
        if not any(map(self._registry.matching, (Event.BEFORE_MODEL, Event.BEFORE_TOOL_SELECTION, Event.AFTER_MODEL))):
            return model
        from acp_server.features.hooks.model_hooks import HookedModel

        return HookedModel(model, functools.partial(self._fire, agent), agent.notice)

    async def before_call(self, agent: Agent, call: Call) -> None:
        await self.before_step(agent)
        call.on_dialog.append(self._notify)
        given = call.args
        if answers := await self._fire(agent, Event.BEFORE_TOOL, lambda: self._about(call), _names(call)):
            _obey(answers, call)
            for change in answers.each(lambda output: output.tool_input):
                call.args = call.args | change
        if self._hears_of_edits(Event.BEFORE_TOOL, call):
            invocation = call.invocation if call.args is given else call.tool.invoke(call.args, call.view)
            _obey(await self._fire_as_edits(agent, Event.BEFORE_TOOL, self._about(call), invocation), call)

    def _notify(self, call: Call, card: Card) -> None:
        if hooks := self._registry.matching(Event.NOTIFICATION):
            from acp_server.features.hooks.describing import permission_alert

            alert = permission_alert(card, call.args, self._about(call).get("mcp_context"))
            self._context.tasks.start_soon(self._runner.fire, hooks, alert, self._tell)

    async def after_call(self, agent: Agent, call: Call, result: Result) -> Result:
        hooks = self._registry.matching(Event.AFTER_TOOL, _names(call))
        for_edits = not result.failed and self._hears_of_edits(Event.AFTER_TOOL, call)
        if not (hooks or for_edits):
            return result
        from acp_server.features.hooks.describing import tool_response

        fields = self._about(call) | {"tool_response": await anyio.to_thread.run_sync(tool_response, result)}
        async with self._running(agent):
            answers = await self._runner.fire(hooks, fields, agent.notice)
        if for_edits:
            more = await self._fire_as_edits(agent, Event.AFTER_TOOL, fields, call.invocation)
            answers = dataclasses.replace(answers, outputs=[*answers.outputs, *more.outputs])
        turn = agent.turn.state[_Exchange]
        turn.stop = turn.stop or answers.stop
        tail = None if answers.stop else answers.last(lambda output: output.tail_tool_call_request)
        if answers.denial:
            text = f"The call ran, but its result is withheld. {answers.denial}"
            return Result(text, [*result.blocks, Verbatim(text)], failed=True)
        if tail:
            result = dataclasses.replace(await self._tail_call(agent, call, tail), blocks=result.blocks)
        return result.with_notes([answers.context], gap="\n\n")

    async def after_answer(self, agent: Agent) -> bool:
        turn, entries = agent.turn.state[_Exchange], agent.conversation.entries

        def fields() -> Json:
            answer = entries[turn.answer_start or agent.turn.start :]
            said = "".join(text_in(entry.parts) for entry in answer if isinstance(entry, Replied))
            return {"prompt": turn.prompt, "prompt_response": said, "stop_hook_active": turn.retries > 0}

        if not (answers := await self._fire(agent, Event.AFTER_AGENT, fields)):
            return False
        if answers.each(lambda output: output.clear_context):
            agent.conversation.append(Rewound(0))
        if answers.stop:
            raise Halt(Stop.END_TURN, answers.stop)
        if not answers.denial:
            return False
        if turn.retries >= MAX_RETRIES:
            raise Halt(Stop.MAX_STEPS, f"{answers.denial}\nThe answer was tried again {MAX_RETRIES} times already.")
        turn.retries, turn.answer_start = turn.retries + 1, len(entries)
        agent.notice(f"{answers.denial}\nThe model is asked to answer again.")
        agent.remind(f"Your answer was not accepted. {answers.denial}")
        return True

    def after_prompt(self, agent: Agent) -> None:
        if "_runner" in vars(self):
            self._runner.end_turn()

    async def before_compression(self, agent: Agent, *, manual: bool) -> None:
        trigger = "manual" if manual else "auto"
        await self._fire(agent, Event.PRE_COMPRESS, lambda: {"trigger": trigger}, [trigger])

    async def after_clear(self, agent: Agent) -> None:
        await self._fire(agent, Event.SESSION_END, lambda: {"reason": "clear"}, ["clear"])
        self._source, self._started, self._start_notes = "clear", [], []
        await self.start()

    async def close(self) -> None:
        self._context.tasks.start_soon(self._end)  # so that a slow hook does not use up the other plug-ins' time

    async def _end(self) -> None:
        with anyio.CancelScope(shield=True):
            if hooks := self._registry.matching(Event.SESSION_END, ["exit"]):
                with anyio.move_on_after(SESSION_END_SECONDS):
                    await self._runner.fire(hooks, {"reason": "exit"}, self._tell)

    async def _fire(
        self, agent: Agent, event: Event, fields: Callable[[], Json], subjects: Sequence[str] = ()
    ) -> "Answers | None":
        """None if no hook listens, in which case the input is never built."""
        if not (hooks := self._registry.matching(event, subjects)):
            return None
        async with self._running(agent):
            return await self._runner.fire(hooks, fields(), agent.notice)

    def _running(self, agent: Agent) -> AbstractAsyncContextManager[None]:
        if agent.view.workspace.draft and not self._told_of_draft:
            self._told_of_draft = True
            agent.main.notice(_NOT_IN_THE_DRAFT)
        return agent.view.workspace.program()

    def _hears_of_edits(self, event: Event, call: Call) -> bool:
        others = (MOVE_FILE, DELETE_FILE) if call.tool.edits_by_path else ()
        return bool((others or call.tool.kind.moves) and self._registry.matching(event, [*EDIT_TOOLS, *others]))

    async def _fire_as_edits(self, agent: Agent, event: Event, fields: Json, invocation: Invocation) -> "Answers":
        from acp_server.features.hooks.as_edits import fire_for_each, stand_ins

        hooks, display = functools.partial(self._registry.matching, event), agent.view.workspace.display
        calls = stand_ins(await invocation.reach(), hooks, display, has_run=event is Event.AFTER_TOOL)
        # The hooks for a move with imports have heard of the move itself.
        calls = (call for call in calls if call.tool != fields["tool_name"])
        async with self._running(agent):
            return await fire_for_each(functools.partial(self._runner.fire, tell=agent.notice), fields, calls)

    async def _tail_call(self, agent: Agent, call: Call, tail: "TailCall") -> Result:
        if len(call.chain) > MAX_TAIL_CALLS:
            first = call.chain[0].tool.name
            text = f"AfterTool hooks asked for more than {MAX_TAIL_CALLS} tail calls in a row after {first}."
            agent.notice(text)
            return Result(text, failed=True)
        return await run_call(agent, tail.name, tail.args, follows=call)

    def _about(self, call: Call) -> Json:
        fields: Json = {"tool_name": call.tool.name, "tool_input": call.args}
        if server := call.tool.mcp_server:
            names = {"server_name": server, "tool_name": call.tool.mcp_tool}
            fields["mcp_context"] = names | self._context.connection_of(server)
        if call.follows:
            fields["original_request_name"] = call.chain[0].tool.name
        return fields

    async def _command(self, agent: Agent, words: str) -> str:
        from acp_server.features.hooks.command import answer

        return self._context.redactor.hide(answer(self._registry, words))


def _obey(answers: "Answers", call: Call) -> None:
    if answers.stop:
        raise Halt(Stop.END_TURN, answers.stop)
    if answers.denial:
        raise ToolError(answers.denial)
    if answers.question:
        call.ask(answers.question)


def _names(call: Call) -> list[str]:
    return [call.tool.name, *call.tool.aliases]
