"""The one gate: validate, plug-ins, prepare, plug-ins, policy, ask, run, plug-ins.

Reads run together, and changes in the order asked. Every call gets exactly one result, even when cancelled.
"""

import contextlib
import dataclasses
import difflib
import functools
import itertools
import logging
from collections.abc import Sequence

import anyio

from acp_server.agent.agent import Agent
from acp_server.agent.approval import approve, is_withheld, may_quote
from acp_server.agent.call_card import CallCard
from acp_server.agent.plugin import Call, Halt
from acp_server.agent.tool import CallContext, Invocation, Result, Tool, ToolError
from acp_server.base.display import Card, Markdown, Verbatim
from acp_server.conversations.entries import CallFinished
from acp_server.models.wire import FunctionCall, Json
from acp_server.workspace.errors import FileError
from acp_server.workspace.view import View

MAX_CALLS_AT_ONCE = 16
_NOT_RUN = "Not run: the turn was stopped first."
_CUT_OFF = "The turn was stopped while this call ran. It may have done part of its work."

log = logging.getLogger(__name__)


async def run_calls(agent: Agent, calls: Sequence[FunctionCall]) -> None:
    """Run the calls of the model's last reply, and log a result for each."""
    gated: list[_GatedCall] = []
    for index, call in enumerate(calls):
        gated.append(_GatedCall(agent, call["name"], call.get("args") or {}, agent.view, index, step=gated))
    try:
        for batch_key, group in itertools.groupby(gated, lambda each: each.batch_key):
            batch = list(group)
            if batch_key and len(batch) > 1:
                await _run_together(batch)
            else:
                for each in batch:
                    await each.run()
    finally:
        for each in gated:
            each.finish(Result(_NOT_RUN, failed=True))
        gated.clear()  # each call refers to this list, and the cycle would keep their results until a collection


async def run_call(
    agent: Agent,
    name: str,
    args: Json,
    *,
    quiet: bool = False,
    approved: bool = False,
    view: View | None = None,
    follows: Call | None = None,
) -> Result:
    """Run a call that the model did not make. It stays out of the history.

    A `quiet` call gets a card only if it has to ask. An `approved` one does not ask, but can still be denied.
    `view` and `follows` are as in `Call`.
    """
    view = view or (follows.view if follows else agent.view)
    return await _GatedCall(agent, name, args, view, None, quiet, approved, follows).run()


async def _run_together(gated: Sequence["_GatedCall"]) -> None:
    waiting = iter(gated)

    async def work() -> None:
        for each in waiting:
            await each.run()

    try:
        async with anyio.create_task_group() as tasks:
            for _ in gated[:MAX_CALLS_AT_ONCE]:
                tasks.start_soon(work)
    except ExceptionGroup as group:
        raise group.exceptions[0] from None


@dataclasses.dataclass
class _GatedCall:
    """One call's way through the gate."""

    agent: Agent
    name: str
    args: Json
    view: View
    index: int | None  # among the calls of the model's reply, if it is one of them
    quiet: bool = False
    approved: bool = False
    follows: Call | None = None
    step: Sequence["_GatedCall"] = ()  # all the calls of that reply

    def __post_init__(self) -> None:
        self._tool = next((tool for tool in self.agent.tools() if self.name in (tool.name, *tool.aliases)), None)
        self._card = CallCard(self.agent, self.name, self._tool, self.args, quiet=self.quiet)
        self._if_stopped = Result(_NOT_RUN, failed=True)
        self._finished = False

    @property
    def batch_key(self) -> str | None:
        """Adjacent calls with the same key run together. With None, a call runs alone."""
        if self._tool is None or self._tool.kind.only_looks:
            return "any read"
        return self._tool.name if self._tool.concurrent else None

    async def run(self) -> Result:
        try:
            result = await self._pass_through()
        except (ToolError, FileError) as error:
            result = _failure(error)
        except (anyio.get_cancelled_exc_class(), Halt) as stop:
            text = "\n".join([self._if_stopped.text, *getattr(stop, "__notes__", ())])
            self.finish(dataclasses.replace(self._if_stopped, text=text))
            raise
        except Exception as error:
            log.exception("%s failed", self.name)
            result = _failure(ToolError(f"{self.name} failed on an internal error ({type(error).__name__})."))
        self._card.announce()
        self.finish(result)
        return result

    def finish(self, result: Result) -> None:
        if not self._finished:
            self._finished = True
            self._card.end(result, functools.partial(self._record, result))

    def _record(self, result: Result, card: Card | None) -> None:
        if self.index is not None:
            entry = CallFinished(self.index, result.text, result.failed, result.media, card, result.seen)
            self.agent.conversation.append(entry)

    async def _pass_through(self) -> Result:
        await anyio.lowlevel.checkpoint_if_cancelled()
        agent, call = self.agent, self._validate()
        for plugin in agent.plugins:
            args = call.args
            await plugin.before_call(agent, call)
            if call.args is not args:
                call.invocation = call.tool.invoke(call.args, call.view)
                self._card.describe(call)
        result = self._if_stopped = call.own_result = await self._prepare_and_run(call)
        for plugin in agent.plugins:
            result = await plugin.after_call(agent, call, result)
        return result

    def _validate(self) -> Call:
        if self._tool is None:
            raise ToolError(_no_such_tool(self.name, self.agent.available_tools()))
        if not isinstance(self.args, dict):
            raise ToolError(f"The arguments of {self.name} must be an object.")
        invocation, by_model = self._tool.invoke(self.args, self.view), self.index is not None
        call = Call(self._tool, self.args, invocation, self.view, by_model, self.approved, self.follows, self._later)
        self._card.describe(call)
        return call

    def _later(self) -> list[Invocation]:
        found = []
        for each in self.step[(self.index or 0) + 1 :]:
            if each._tool and isinstance(each.args, dict):
                with contextlib.suppress(ToolError, FileError):
                    found.append(each._tool.invoke(each.args, each.view))
        return found

    async def _prepare_and_run(self, call: Call) -> Result:
        if objection := next(filter(None, map(call.view.workspace.objection, call.invocation.paths)), None):
            raise ToolError(objection)
        context = CallContext(self.agent, self._card.show, functools.partial(is_withheld, self.agent, call))
        try:
            try:
                blocks = await call.invocation.prepare(context)
            except (ToolError, FileError):
                # Why it failed can tell of a file that the policy keeps from the model.
                await approve(self.agent, call, self._card, ask=False)
                raise
            remarks = [block for plugin in self.agent.plugins for block in await plugin.review(self.agent, call)]
            self._card.describe(call, [*blocks, *remarks])  # beside the buttons, where a long diff cannot hide them
            # Whoever attaches a file may not know what it holds.
            was_approved = call.approved and not (await call.invocation.reach()).secrets
            was_approved |= await approve(self.agent, call, self._card, ask=not was_approved)
            await anyio.lowlevel.checkpoint_if_cancelled()  # a cancel can arrive together with the approval
            self._card.start()
            self._if_stopped = Result(_CUT_OFF, failed=True)
            may_write_unseen = call.tool.mcp_server and not call.tool.kind.only_looks
            async with call.view.workspace.program() if may_write_unseen else contextlib.nullcontext():
                return await call.invocation.run(dataclasses.replace(context, was_approved=was_approved))
        except ToolError as error:
            if not self._card.started:
                raise
            return _failure(error)
        except FileError as error:
            if error.excerpt and not all([await may_quote(self.agent, path) for path in call.invocation.paths]):
                return _failure(error)
            text = f"{error}\n{error.excerpt}" if error.excerpt else str(error)
            return dataclasses.replace(_failure(error), text=text, seen=error.seen)


def _failure(error: ToolError | FileError) -> Result:
    shown = Markdown(error.shown) if isinstance(error, ToolError) and error.shown else Verbatim(str(error))
    return Result(str(error), [shown], failed=True)


def _no_such_tool(name: str, tools: Sequence[Tool]) -> str:
    close = difflib.get_close_matches(name[:100], [tool.name for tool in tools], n=3)
    return f"There is no tool named {name[:100]!r}." + (f" Did you mean {' or '.join(close)}?" if close else "")
