"""Asks the user before a conversation's first request to a provider that they did not choose.

The check itself is in `models.destinations`, and holds whether or not anyone asks. The question is put here, outside
the request, so that no limit on a request's time runs while the user thinks.
"""

from collections.abc import Callable, Sequence

import anyio

from acp_server.agent.agent import Agent
from acp_server.agent.events import ControlsChanged, Stop
from acp_server.agent.plugin import Call, Halt, Plugin
from acp_server.agent.tool import ToolError
from acp_server.agent.user import Option, ask
from acp_server.base.display import Block, Markdown, Verbatim
from acp_server.base.markdown import code, inert
from acp_server.conversations.entries import Replied
from acp_server.conversations.recent_steps import Hide
from acp_server.features.routing.project_access import ask_about_project_access
from acp_server.models.built_in_access import BuiltInAccess
from acp_server.models.custody import Extent, title_of
from acp_server.models.destinations import ConsentRequest, Destinations, NotChosenError
from acp_server.models.errors import ModelError
from acp_server.models.wire import WEB_REQUEST, Part, Request

_WHAT = {
    Extent.OWNER: "this conversation",
    Extent.TURNS: "steps of this conversation",
    Extent.SUBAGENTS: "subagents' work",
    Extent.WEB: "web searches",
}


class DestinationConsent(Plugin):
    def __init__(
        self, destinations: Destinations, built_in: BuiltInAccess, hide: Hide, usual_model: Callable[[], str]
    ) -> None:
        """`usual_model` is the one that the user's own settings lead to."""
        self._destinations, self._hide, self._usual_model = destinations, hide, usual_model
        self._built_in = built_in
        self._one_at_a_time = anyio.Lock(fast_acquire=True)  # one answer serves the calls that run side by side

    async def before_turn(self, agent: Agent, prompt: Sequence[Part]) -> Sequence[Part]:
        await self._clear_access(agent, agent.controls.available_models.meant(agent.controls.model, agent.name))
        self._destinations.settle()
        return prompt

    async def _clear_access(self, agent: Agent, model: str) -> None:
        if self._built_in.offers():
            async with self._one_at_a_time:
                await ask_about_project_access(agent, self._built_in, model)

    async def before_call(self, agent: Agent, call: Call) -> None:
        if call.tool.name == "google_web_search":
            try:
                await self._clear(agent, WEB_REQUEST, [Verbatim(self._hide(str(call.args.get("query"))))])
            except (ModelError, Halt) as error:
                raise ToolError(f"Denied: {error} Go on without searching.") from None

    async def recover(self, agent: Agent, request: Request, error: ModelError) -> bool:
        """A hook can name another model after routing is done."""
        if not isinstance(error, NotChosenError):
            return False
        async with self._one_at_a_time:
            await self._ask(agent, error, [])
        return True

    async def clear_step(self, agent: Agent, request: Request, picked: str) -> None:
        """Return once the agent's step may go where `request` does, or the user has gone back to an earlier model."""
        controls = agent.controls
        await self._clear_access(agent, request.model)
        self._destinations.settle()
        is_users = bool(agent.name) and controls.model_was_chosen
        self._destinations.grant_if_named(request, controls.model, agent.name, picked, is_users=is_users)
        await self._clear(agent, request, [], may_stay=agent.name is None)

    async def _clear(self, agent: Agent, request: Request, sent: Sequence[Block], *, may_stay: bool = False) -> None:
        if self._destinations.allows(request):
            return
        async with self._one_at_a_time:
            try:
                self._destinations.check(request)
            except NotChosenError as error:
                await self._ask(agent, error, sent, self._way_back(agent, error.consent) if may_stay else None)

    async def _ask(self, agent: Agent, error: NotChosenError, sent: Sequence[Block], back: str | None = None) -> None:
        """Raises `Halt` for a no, and the error itself for no answer."""
        consent, title = error.consent, title_of(error.consent.provider)
        send = Option("allow", f"Send to {title}")
        keep = Option("reject", f"Stay with {back}" if back else "Do not send", allows=False)
        own = agent.controls.available_models.own().get(consent.model)
        where = f"{code(consent.model)}{f', at {code(own.address)}' if own else ''}"
        facts = Markdown(f"{inert(consent.reason)} The request is for {where}. A yes lasts for this conversation.")
        answer = await ask(agent.user, f"Send {_WHAT[consent.extent]} to {title}?", [facts, *sent], [send, keep])
        if answer is None:
            raise error
        if answer == send:
            self._destinations.grant(consent.provider, consent.extent)
        elif back:
            agent.controls.choose_model(back)
            agent.user.emit(ControlsChanged())
        else:
            raise Halt(Stop.END_TURN, str(error))

    def _way_back(self, agent: Agent, consent: ConsentRequest) -> str | None:
        """A model of the conversation's provider. Never Gemini's: a no must not be what sends code there."""
        if consent.extent is not Extent.OWNER:
            return None
        own = agent.controls.available_models.own()
        used = (entry.model for entry in reversed(agent.conversation.entries) if isinstance(entry, Replied))
        names = [name for name in (*used, self._usual_model(), *own) if name in own]
        return next((name for name in names if own[name].provider_name == self._destinations.owner), None)
