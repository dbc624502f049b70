"""Keeps each history inside the model's window: masks, summarises and, failing that, trims. Also `/compress`.

`steps.py` decides, and each decision becomes a log entry, so all that is known of a history is in its log.
"""

import dataclasses
import functools
import json
from collections.abc import Callable, Sequence

import anyio.to_thread
from anyio.abc import TaskGroup

from acp_server.agent.agent import Agent
from acp_server.agent.plugin import Command, CommandError, Plugin
from acp_server.agent.services import Services
from acp_server.base.redaction import Redactor
from acp_server.conversations.history import History
from acp_server.conversations.messages import Message, Source, tokens_in
from acp_server.features.compression import steps
from acp_server.features.compression.archive import Archive
from acp_server.features.compression.budget import Budget, budget_from
from acp_server.features.compression.output_cap import OutputCap
from acp_server.features.compression.prepared import PreparedSummary
from acp_server.features.compression.snapshot import dropped, snapshot, transcript
from acp_server.features.compression.summariser import Summariser
from acp_server.models.catalog import resolve_model
from acp_server.models.errors import ContextOverflowError, Fault, ModelError
from acp_server.models.wire import Request

_SAFE = 0.8  # of the window: what a trim, or a request for a summary, may fill
_SNAPSHOT_SHARE = 0.1  # of the window
_SUMMARISING = "The conversation is getting long. Summarising its older part."
_PROGRESS = 0.95  # a trim that leaves more than this share has failed, which bounds the retries


class _Ahead:
    summary: PreparedSummary | None = None

    def drop(self) -> None:
        if self.summary:
            self.summary.drop()
        self.summary = None


class _Refit:
    """A turn's one try with the smaller prompt and the fewer tools that a newly stated window brings."""

    is_left = True


class ContextWindow(Plugin):
    def __init__(
        self, budget: Callable[[], Budget], archive: Archive, redactor: Redactor, tasks: TaskGroup | None = None
    ) -> None:
        """Summaries are prepared ahead in `tasks`."""
        self._budget, self._archive, self._redactor, self._tasks = budget, archive, redactor, tasks

    def commands(self) -> Sequence[Command]:
        return [Command("compress", "Replace the model's history with a summary", self._compress)]

    async def before_request(self, agent: Agent, request: Request) -> Request:
        history, budget, window = agent.conversation.history, self._budget(), self._window(agent, request.model)
        logged = len(agent.conversation.entries)
        is_pressing = bool(budget.managed) or steps.is_near(history, _size(history, request), window, budget)
        masked = steps.mask(history, budget.masking, is_pressing=is_pressing)
        await self._shorten(agent, masked, "Old tool output and attachments were set aside")
        if budget.managed:
            await self._shorten(agent, steps.limit_messages(history, budget.managed), "Long messages were shortened")

        if (fresh := _tokens(steps.unanswered(history))) > window:
            agent.notice(f"This prompt has about {fresh:,} tokens, and {request.model} takes {window:,}. It may fail.")
        else:
            await self._summarise_in_time(agent, request, window, budget)
            size = _size(history, request)
            if size > steps.FULL * window and await self._fit(agent, request, size, window):
                agent.notice(f"The context window of {request.model} was about to overflow, so history was trimmed.")
        changed = len(agent.conversation.entries) > logged
        return dataclasses.replace(request, contents=agent.conversation.contents) if changed else request

    async def recover(self, agent: Agent, request: Request, error: ModelError) -> bool:
        if not isinstance(error, ContextOverflowError):
            return False
        if error.limit:
            models, family = agent.controls.available_models, agent.family
            models.stated_windows[models.answering_model(request)] = error.limit
            if agent.family != family and (refit := agent.turn.state[_Refit]).is_left:
                refit.is_left = False
                return True
            size = max(error.tokens or _size(agent.conversation.history, request), error.limit)
            trimmed = await self._fit(agent, request, size, error.limit)
        else:
            trimmed = await self._fit_blindly(agent, request)
        if trimmed:
            agent.notice(f"The conversation was too long for {request.model}, so history was trimmed.")
        return trimmed

    def _window(self, agent: Agent, model: str) -> int:
        return agent.controls.available_models.window(model)

    async def _compress(self, agent: Agent, rest: str) -> str:
        history = agent.conversation.history
        before = history.tokens
        if not any(message.source is Source.REPLY for message in history.messages):
            return "There is nothing to compress."
        meant = agent.controls.available_models.meant(agent.controls.model)
        try:
            await self._summarise(agent, resolve_model(meant), history.replies, manual=True)
        except ModelError as error:
            raise CommandError(f"The history is unchanged. {error}") from None
        return _compressed(before, history)

    async def _summarise_in_time(self, agent: Agent, request: Request, window: int, budget: Budget) -> None:
        history, ahead = agent.conversation.history, agent.state[_Ahead]
        if ahead.summary and not ahead.summary.suits(request):
            ahead.drop()
        size = _size(history, request)
        keep = steps.tokens_to_keep(history, size, window, budget)
        if keep is not None and (prepared := ahead.summary):
            if not prepared.done.is_set():
                if size < _SAFE * window:
                    return  # there is room to work on until it is ready
                agent.notice(_SUMMARISING)
                await prepared.done.wait()
            ahead.drop()
            if prepared.text:
                before = history.tokens
                await agent.hooks().before_compression(agent, manual=False)
                await self._trim(agent, prepared.through, int(window * _SNAPSHOT_SHARE), prepared.text)
                agent.notice(_compressed(before, history))
                keep = steps.tokens_to_keep(history, _size(history, request), window, budget)
        if keep is not None:
            if through := steps.last_to_drop(history, keep):
                await self._summarise_or_trim(agent, request, through)
        elif self._tasks and not (ahead.summary or agent.caller):  # a subagent may end before it has any use for one
            keep = steps.tokens_to_keep_early(history, size, window, budget)
            if keep is not None and (through := steps.last_to_drop(history, keep)):
                ahead.summary = PreparedSummary(agent, request, through)
                write = functools.partial(self._summary_of, agent, request.model, dropped(history, through))
                self._tasks.start_soon(ahead.summary.write, write)

    async def _summarise_or_trim(self, agent: Agent, request: Request, through: int) -> None:
        history = agent.conversation.history
        before = history.tokens
        agent.notice(_SUMMARISING)
        try:
            await self._summarise(agent, request.model, through)
        except ModelError as error:
            await self._trim(agent, through, int(self._window(agent, request.model) * _SNAPSHOT_SHARE))
            agent.notice(f"{error.cause} The older part was trimmed instead, keeping your prompts and the file names.")
        else:
            agent.notice(_compressed(before, history))

    async def _summarise(self, agent: Agent, model: str, through: int, *, manual: bool = False) -> None:
        await agent.hooks().before_compression(agent, manual=manual)
        summary = await self._summary_of(agent, model, dropped(agent.conversation.history, through))
        await self._trim(agent, through, int(self._window(agent, model) * _SNAPSHOT_SHARE), summary)

    async def _summary_of(self, agent: Agent, model: str, gone: Sequence[Message]) -> str:
        """Raises `ModelError`, also for a summary that saves nothing."""
        window = self._window(agent, model)
        record = await anyio.to_thread.run_sync(transcript, gone, self._redactor.hide_known, int(window * _SAFE**2))
        summary = await Summariser(agent.model, model, self._redactor).conversation(record)
        if tokens_in(summary) >= _tokens(gone):
            raise ModelError(Fault.OTHER, "The summary came out no shorter than the history.")
        return summary

    async def _trim(self, agent: Agent, through: int, snapshot_tokens: int, summary: str = "") -> None:
        history, hide = agent.conversation.history, self._redactor.hide_known
        gone = dropped(history, through)
        path = await anyio.to_thread.run_sync(lambda: self._archive.keep(transcript(gone, hide)))
        agent.conversation.append(snapshot(history, through, snapshot_tokens, hide, summary, path))

    async def _fit(self, agent: Agent, request: Request, size: int, window: int) -> bool:
        """Trim, without the model, a request of `size` by the API's count. Whether it got shorter."""
        history, fixed = agent.conversation.history, _fixed_tokens(request)
        before = history.tokens
        room = window * (before + fixed) // size - fixed  # for the history, by our own estimate
        if _tokens(steps.unanswered(history)) >= room:
            return False  # no trim would help, so the history is worth more than the attempt
        room = int(room * _SAFE)
        if through := steps.last_to_drop(history, room // 2):
            await self._trim(agent, through, room // 4)
        if history.tokens > room and (last := history.messages[-1]).source is Source.RESULTS:
            await self._shorten(agent, [*steps.squeeze(last, room // 2), *steps.degrade([last])])
        if history.tokens > room and (history.replies or history.summary):  # a call's arguments cannot be clipped
            await self._trim(agent, history.replies, room // 8)
        return history.tokens < before * _PROGRESS

    async def _fit_blindly(self, agent: Agent, request: Request) -> bool:
        """The API named no limit, which may be one of bytes."""
        history = agent.conversation.history
        fresh = steps.unanswered(history)
        older = history.messages[: len(history.messages) - len(fresh)]
        if media := steps.degrade(older[:-1]) or steps.degrade(older):
            await self._shorten(agent, media)
            return True
        if sum(message.tokens + message.bulk for message in fresh) > _tokens(older):
            return False
        size = _size(history, request)
        return await self._fit(agent, request, size, int(size * _SAFE))

    async def _shorten(self, agent: Agent, losses: Sequence[steps.Loss], what: str = "") -> None:
        if losses:
            history = agent.conversation.history
            before = history.tokens
            agent.conversation.append(history.placed(await anyio.to_thread.run_sync(self._archive.take, losses)))
            if what:
                agent.notice(f"{what}, which saves about {before - history.tokens:,} tokens.")


def _compressed(before: int, history: History) -> str:
    return f"Compressed the history from about {before:,} tokens to {history.tokens:,}."


def _size(history: History, request: Request) -> int:
    """The request's tokens: the API's last count, and our estimate of the change since."""
    if history.correction is None:
        return history.tokens + _fixed_tokens(request)
    return max(history.tokens + history.correction, history.tokens // 2)  # a gateway's count may be a placeholder


def _fixed_tokens(request: Request) -> int:
    return tokens_in(request.system) + tokens_in(json.dumps(request.declarations))


def _tokens(messages: Sequence[Message]) -> int:
    return sum(message.tokens for message in messages)


def build(services: Services) -> list[Plugin]:
    configuration, archive = services.configuration, Archive(services.scratch, services.redactor)

    def budget() -> Budget:
        return budget_from(configuration.settings)

    return [
        OutputCap(budget, archive, services.redactor),
        ContextWindow(budget, archive, services.redactor, services.tasks),
    ]
