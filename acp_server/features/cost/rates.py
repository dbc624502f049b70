"""What a model charges, and so what a request costs. Pure."""

from collections.abc import Sequence

from acp_server.base.values import value_type
from acp_server.models.wire import Json, count_in

_PER = 1_000_000


@value_type
class Rates:
    """US dollars for a million tokens, in a request whose input is longer than `above`."""

    input: float
    output: float
    cached: float
    cache_write: float
    above: int = 0


def cost_of(usage: Json, tiers: Sequence[Rates]) -> float | None:
    """The server's own figure if it gave one, or else that of the tier that the input reaches. None if neither."""
    if isinstance(reported := usage.get("cost"), int | float) and 0 <= reported < float("inf"):
        return float(reported)
    whole = count_in(usage, "promptTokenCount")
    rates = max((tier for tier in tiers if whole > tier.above), key=lambda tier: tier.above, default=None)
    if rates is None:
        return None
    cached, written = count_in(usage, "cachedContentTokenCount"), count_in(usage, "cacheWriteTokenCount")
    fresh = max(0, whole - cached - written) + count_in(usage, "toolUsePromptTokenCount")
    output = count_in(usage, "candidatesTokenCount") + count_in(usage, "thoughtsTokenCount")
    return (
        max(0, fresh * rates.input + cached * rates.cached + written * rates.cache_write + output * rates.output) / _PER
    )
