"""A program that prints one model's list price, from the table that `genai-prices` ships with. It fetches nothing.

The table would cost the server megabytes for good, so it is only ever loaded here. The input is a JSON list of
some sellers (each a name, or an API's URL) and a model.
"""

import json
import sys
from datetime import UTC, datetime, timedelta
from typing import Any

from genai_prices import Usage, calc_price
from genai_prices.types import ModelPrice, TieredPrices

_STEP = timedelta(minutes=15)  # prices change with the date, and some with the time of day
_STEPS = 96


def listing(seller: str, model: str, now: datetime) -> dict[str, Any]:
    """The model's tiers, of which an unknown model has none, and the time until which they hold: at most a day."""
    start = now - (now - datetime.fromtimestamp(0, UTC)) % _STEP
    times = [start + _STEP * step for step in range(1, _STEPS + 1)]
    try:
        if "://" in seller:
            found = calc_price(Usage(), model, provider_api_url=seller).model
        else:
            found = calc_price(Usage(), model, provider_id=seller).model
    except LookupError:
        return {"tiers": [], "until": times[-1].timestamp()}
    prices = found.get_prices(now)
    until = next((time for time in times if found.get_prices(time) != prices), times[-1])
    return {"tiers": _tiers(prices), "until": until.timestamp()}


def _tiers(prices: ModelPrice) -> list[dict[str, float]]:
    fresh, output = (getattr(prices, name, None) or 0 for name in ("input_mtok", "output_mtok"))
    cached, written = (getattr(prices, name, None) for name in ("cache_read_mtok", "cache_write_mtok"))
    kinds = {
        "input": fresh,
        "output": output,
        "cached": fresh if cached is None else cached,
        "cache_write": fresh if written is None else written,
    }
    starts = {tier.start for price in kinds.values() if isinstance(price, TieredPrices) for tier in price.tiers}
    return [{"above": start} | {kind: _rate(price, start) for kind, price in kinds.items()} for start in {0, *starts}]


def _rate(price: Any, above: int) -> float:
    if not isinstance(price, TieredPrices):
        return float(price)
    return float(next((tier.price for tier in reversed(price.tiers) if tier.start <= above), price.base))


if __name__ == "__main__":
    sellers, model = json.load(sys.stdin)
    listings = [listing(seller, model, datetime.now(UTC)) for seller in sellers]
    json.dump(next((each for each in listings if each["tiers"]), listings[0]), sys.stdout)
