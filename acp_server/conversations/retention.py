"""Which conversations `general.sessionRetention` lets go. Pure."""

from collections.abc import Sequence

from acp_server.config.sections.general import SessionRetention, seconds_in
from acp_server.conversations.store import Listing


def expired(latest_first: Sequence[Listing], retention: SessionRetention, now: float) -> list[Listing]:
    def may_go(place: int, age: float) -> bool:
        too_old = retention.max_age is not None and age > seconds_in(retention.max_age)
        too_many = retention.max_count is not None and place >= retention.max_count
        return retention.applies and (too_old or too_many) and age > seconds_in(retention.min_retention)

    return [listing for place, listing in enumerate(latest_first) if may_go(place, now - listing.updated_ns / 1e9)]
