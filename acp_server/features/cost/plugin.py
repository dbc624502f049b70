"""Stops a turn at the limit on cost, and answers `/cost`."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from acp_server.agent.agent import Agent
from acp_server.agent.events import Stop
from acp_server.agent.plugin import Command, Halt, Plugin
from acp_server.agent.services import Services
from acp_server.base.markdown import code, table
from acp_server.base.told import Told
from acp_server.conversations.entries import Spent
from acp_server.features.cost.ledger import Ledger
from acp_server.features.cost.sellers import PriceQuery, gemini_query, own_query
from acp_server.models.stats import Stats, in_dollars

_SET_A_PRICE = "Give it one in `acpServer.cost.prices`."
_ESTIMATE = "That is an estimate at list prices, except where the server reports a cost or you have set a price."


class Cost(Plugin):
    def __init__(self, ledger: Ledger, stats: Stats, limit: Callable[[], float | None]) -> None:
        self._ledger, self._stats, self._limit = ledger, stats, limit
        self._told = Told()

    def commands(self) -> Sequence[Command]:
        return [Command("cost", "Show what this conversation has cost", self._show)]

    async def before_step(self, agent: Agent) -> None:
        """A request's cost is known only after it, so the last one may pass the limit."""
        if (limit := self._limit()) is None:
            return
        await self._settle(agent)
        self._stats.is_over_limit = (spent := agent.main.conversation.spent or 0) >= limit
        if self._stats.is_over_limit:
            raise Halt(
                Stop.MAX_STEPS,
                f"Stopped at the cost limit of {in_dollars(limit)}: this conversation has cost {in_dollars(spent)}. "
                "Raise `acpServer.cost.limit` or `--max-cost`, or start a new conversation.",
            )

    async def after_answer(self, agent: Agent) -> bool:
        await self._settle(agent)
        return False

    async def _settle(self, agent: Agent) -> None:
        await self._ledger.settle()
        if self._limit() is not None and agent is agent.main:
            for model in filter(self._told.is_new, self._stats.unpriced()):
                agent.notice(f"The cost limit cannot hold for {model}, whose cost is not known. {_SET_A_PRICE}")

    async def _show(self, agent: Agent, rest: str) -> str:
        await self._ledger.settle()
        conversation, limit = agent.conversation, self._limit()
        sums = defaultdict[tuple[str, str], float](float)
        for entry in conversation.entries:
            if isinstance(entry, Spent):
                sums[entry.model, entry.purpose] += entry.dollars
        lines = [f"The cost of {code(model)} is not known. {_SET_A_PRICE}" for model in self._stats.unpriced()]
        if conversation.spent is not None:
            rows = [(code(model), purpose, in_dollars(dollars)) for (model, purpose), dollars in sums.items()]
            amount = f"{'at least' if lines else 'about'} {in_dollars(conversation.spent)}"
            lines[:0] = [f"This conversation has cost {amount}. {_ESTIMATE}", table(["Model", "Purpose", "Cost"], rows)]
        lines = lines or ["No cost has been recorded yet."]
        if conversation.input_tokens:
            lines.append(f"{conversation.cached_share:.0%} of its input came from the provider's cache.")
        if limit is not None:
            lines.append(f"The limit is {in_dollars(limit)}.")
        return "\n\n".join(lines)


def build(services: Services) -> list[Plugin]:
    configuration, models, meter = services.configuration, services.models, services.model

    def query_for(model: str) -> PriceQuery | None:
        if services.options.fake_responses:
            return None
        if own := models.available_models.own().get(model):
            return own_query(own, has_limit=limit() is not None)
        return gemini_query(model, models.line.base_url, has_limit=limit() is not None)

    def limit() -> float | None:
        """A project can lower the user's, and no more."""
        both = (configuration.settings, configuration.snapshot.users_own.settings)
        return min((each for settings in both if (each := settings.acp_server.cost.limit) is not None), default=None)

    ledger = Ledger(
        services.agent.conversation,
        meter.stats,
        lambda: configuration.settings.acp_server.cost.prices,
        query_for,
        services.tasks,
    )
    meter.on_begin.append(ledger.begin)
    meter.listeners.append(ledger.end)
    return [Cost(ledger, meter.stats, limit)]
