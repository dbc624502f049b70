"""Getting one whole reply from the model: streamed to the user, retried where that helps, and logged once.

A failed attempt is never logged, so its calls never run.
"""

import contextlib
import dataclasses
from collections.abc import Sequence

import anyio

from acp_server.agent.agent import Agent
from acp_server.agent.events import Said, Stop, Thought
from acp_server.agent.observations import GaveUp, Retrying
from acp_server.agent.plugin import Halt
from acp_server.agent.prefix import stable_system, turn_instructions
from acp_server.conversations.compaction import Compaction
from acp_server.conversations.entries import Replied, Retracted, Unsigned
from acp_server.conversations.sendable import valid_unicode
from acp_server.models.errors import Fault, ModelError, NoReplyError
from acp_server.models.reply import WARNING, Ending, Reply
from acp_server.models.retry_limits import RetryLimits
from acp_server.models.wire import Part, Request

_NUDGES = {
    Ending.EMPTY: "Your reply was empty. Go on with the task, or give the user your answer.",
    Ending.CALL_AS_TEXT: (
        "Your reply has a tool call in its text, and that was not run. If you meant it, make the call now, "
        "with no words or code fence around it. If it was only an example, say so in a few words."
    ),
}


async def sample(agent: Agent) -> Sequence[Part]:
    """The parts of a complete reply. Raises `Halt` for one that ends the turn, and `ModelError` for none."""
    retry_limits = agent.retry_limits()
    retries = _Retries(agent, retry_limits)
    while True:
        request, reply = await _request(agent), Reply()
        try:
            await _stream(agent, request, reply, retry_limits.stall_seconds)
        except ModelError as error:
            await retries.prepare(request, error, was_shown=any(part.get("text") for part in reply.parts))
        except (anyio.get_cancelled_exc_class(), Halt):
            _keep_the_words(agent, request, reply)
            raise
        else:
            if not retries.nudge(request, reply):
                return _accept(agent, request, reply)


async def _request(agent: Agent) -> Request:
    logged = len(agent.conversation.entries)
    request = await _draft(agent)
    if any(isinstance(entry, Compaction) for entry in agent.conversation.entries[logged:]):
        return await _draft(agent)  # the earlier plug-ins worked on a history that is gone
    return request


async def _draft(agent: Agent) -> Request:
    if not agent.conversation.history.can_be_sent:
        agent.remind("Go on.")
    routed = await agent.route(agent)  # first, since it finds out the window that the rest must suit
    system = stable_system(agent, valid_unicode(await turn_instructions(agent)))
    request = dataclasses.replace(
        routed,
        contents=agent.conversation.contents,
        system=system,
        declarations=[tool.declare() for tool in agent.offered_tools()],
    )
    for plugin in agent.plugins:
        request = await plugin.before_request(agent, request)
    return request


async def _stream(agent: Agent, request: Request, reply: Reply, stall_seconds: float) -> None:
    model = agent.model
    for plugin in agent.plugins:
        model = plugin.around_model(agent, model)
    async with contextlib.aclosing(model.stream(request)) as chunks:
        with anyio.move_on_after(stall_seconds) as stall:
            async for chunk in chunks:
                stall.deadline = anyio.current_time() + stall_seconds
                for part in reply.add(chunk):
                    if text := part.get("text"):
                        agent.user.emit(Thought(text) if part.get("thought") else Said(text))
                if warning := chunk.get(WARNING):
                    agent.notice(warning)
    if stall.cancelled_caught:
        raise NoReplyError(f"{request.model} sent nothing for {stall_seconds:g} s.")
    if reply.ending is Ending.BROKEN:
        raise NoReplyError(f"The reply from {request.model} broke off ({reply.reason or 'no reason given'}).")


def _accept(agent: Agent, request: Request, reply: Reply) -> Sequence[Part]:
    if reply.ending is Ending.COMPLETE:
        agent.conversation.append(Replied(reply.parts, request.model, reply.usage))
        return reply.parts
    if reply.ending is Ending.EMPTY:  # common once the work is done, and no outage
        agent.conversation.append(Replied([], request.model, reply.usage))
        agent.notice(f"{request.model} ended its turn without an answer.")
        return []
    if reply.ending is Ending.CALL_AS_TEXT:
        _keep_the_words(agent, request, reply)
        agent.notice(
            f"{request.model} wrote a tool call as text again. It was not run: check the server's chat template."
        )
        return []
    if reply.ending is Ending.REFUSED:
        _retract(agent)
        raise Halt(Stop.REFUSAL, f"The model refused to go on ({reply.reason}). Try other words.")
    _keep_the_words(agent, request, reply)
    if reply.ending is Ending.MAX_TOKENS:
        raise Halt(Stop.MAX_TOKENS, "The answer reached the model's length limit. Ask it to go on.")
    raise Halt(Stop.END_TURN, f"The model stopped early, giving the reason {reply.reason}.")


def _keep_the_words(agent: Agent, request: Request, reply: Reply) -> None:
    """Log what the user has read of a reply that was cut short. Its calls may be cut too, so none is kept."""
    words = [part for part in reply.parts if part.get("text") and "functionCall" not in part]
    if any(not part.get("thought") for part in words):
        agent.conversation.append(Replied(words, request.model, reply.usage))


def _retract(agent: Agent) -> None:
    """Take the last input out of the history, or every later request would fail too."""
    agent.conversation.append(Retracted())


class _Retries:
    def __init__(self, agent: Agent, retry_limits: RetryLimits) -> None:
        self._agent, self._retry_limits = agent, retry_limits
        self._failures = 0
        self._unsigned = self._nudged = False

    def nudge(self, request: Request, reply: Reply) -> bool:
        """Ask once more, in words, after a reply that the same request would only bring again."""
        if self._nudged or reply.ending not in _NUDGES:
            return False
        agent, self._nudged = self._agent, True
        if reply.ending is Ending.CALL_AS_TEXT:
            _keep_the_words(agent, request, reply)
            agent.notice(f"{request.model} wrote a tool call as text, which was not run. Asking it again.")
        agent.remind(_NUDGES[reply.ending])
        agent.report(Retrying(request.model, NoReplyError(f"{request.model} gave no answer."), 1, 2, 0))
        return True

    async def prepare(self, request: Request, error: ModelError, *, was_shown: bool) -> None:
        """Return when the step should be tried again. Otherwise raise the error."""
        agent, attempts = self._agent, self._retry_limits.attempts
        self._failures += 1
        if error.fault is Fault.SIGNATURE and not self._unsigned:
            self._unsigned = True
            agent.conversation.append(Unsigned())
        elif error.fault is Fault.PASSING and self._failures < attempts:
            pause = error.wait + self._retry_limits.pause_after(self._failures)
            when = f"in {pause:.0f} s" if pause >= 1 else "now"
            what = "Starting the reply again" if was_shown else "Trying again"
            agent.notice(f"{error.cause} {what} {when} (attempt {self._failures + 1} of {attempts}).", topic="retry")
            agent.report(Retrying(request.model, error, self._failures, attempts, pause))
            await anyio.sleep(pause)
            return
        elif await self._recovered(request, error):
            self._failures, self._unsigned = 0, False  # another model may refuse the signatures anew
        else:
            if error.fault in (Fault.INVALID, Fault.OVERFLOW):
                _retract(agent)
            agent.report(GaveUp(request.model, error, self._failures))
            raise error
        if was_shown:
            agent.notice("Starting the reply again.")

    async def _recovered(self, request: Request, error: ModelError) -> bool:
        for plugin in self._agent.plugins:
            if await plugin.recover(self._agent, request, error):
                return True
        return False
