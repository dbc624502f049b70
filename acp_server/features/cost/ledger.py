"""Puts a price on each request that the meter sees, and logs it in the session's conversation."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

import anyio
from anyio.abc import TaskGroup

from acp_server.config.paths import state_dir
from acp_server.config.sections.acp_server import Price
from acp_server.conversations.conversation import Conversation
from acp_server.conversations.entries import Spent
from acp_server.features.cost.rates import Rates, cost_of
from acp_server.features.cost.sellers import PriceQuery
from acp_server.models.meter import MeteredRequest
from acp_server.models.stats import Stats

if TYPE_CHECKING:
    from acp_server.features.cost.list_prices import ListPrices


class Ledger:
    def __init__(
        self,
        conversation: Conversation,
        stats: Stats,
        users_prices: Callable[[], Mapping[str, Price | str]],
        query_for: Callable[[str], PriceQuery | None],
        tasks: TaskGroup,
    ) -> None:
        self._conversation, self._stats, self._tasks = conversation, stats, tasks
        self._users_prices, self._query_for = users_prices, query_for
        self._list_prices: ListPrices | None = None
        self._pending: list[anyio.Event] = []

    def begin(self, exchange: MeteredRequest) -> None:
        """Look the price up while the model answers."""
        if self._at_hand(exchange.model) is None:
            self._tasks.start_soon(self._find, exchange.model)

    def end(self, exchange: MeteredRequest) -> None:
        if not (exchange.usage or exchange.finished):
            return  # it failed, or was given up, before anything was counted
        if (tiers := self._at_hand(exchange.model)) is not None:
            self._record(exchange, tiers)
        else:
            self._pending.append(done := anyio.Event())
            self._tasks.start_soon(self._record_later, exchange, done)

    async def settle(self) -> None:
        """Wait until every request that has ended is in the books."""
        while self._pending:
            await self._pending[0].wait()

    async def _record_later(self, exchange: MeteredRequest, done: anyio.Event) -> None:
        try:
            self._record(exchange, await self._find(exchange.model))
        finally:
            self._pending.remove(done)
            done.set()

    def _record(self, exchange: MeteredRequest, tiers: Sequence[Rates]) -> None:
        row = self._stats.of_model(exchange.model, exchange.request.purpose)
        if (dollars := cost_of(exchange.usage, tiers)) is None:
            row.unpriced += 1
        else:
            row.priced += 1
            row.dollars += dollars
            self._conversation.append(Spent(dollars, exchange.model, exchange.request.purpose))

    def _at_hand(self, model: str) -> Sequence[Rates] | None:
        source = self._source(model)
        if not isinstance(source, tuple):
            return source
        return self._list_prices.at_hand(source) if self._list_prices else None

    async def _find(self, model: str) -> Sequence[Rates]:
        if not isinstance(source := self._source(model), tuple):
            return source
        from acp_server.features.cost.list_prices import ListPrices

        self._list_prices = self._list_prices or ListPrices(state_dir() / "prices")
        return await self._list_prices.find(source)

    def _source(self, model: str) -> list[Rates] | PriceQuery:
        """The model's rates, or the sellers and name by which to look them up."""
        match self._users_prices().get(model):
            case str(listed):
                seller, _, name = listed.partition("/")
                return (seller,), name
            case Price(input=fresh, output=output, cached=cached, cache_write=written):
                return [
                    Rates(fresh, output, fresh if cached is None else cached, fresh if written is None else written)
                ]
        return self._query_for(model) or []
