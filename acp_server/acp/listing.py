"""`session/list`, a page at a time. A cursor names the last conversation given, so new ones shift nothing."""

import itertools
import re
from collections.abc import Iterable
from datetime import UTC, datetime

from acp_server.conversations.store import Listing
from acp_server.rpc.errors import Code, RpcError
from acp_server.rpc.framing import Json

PAGE_SIZE = 250
_CURSOR = re.compile(r"(\d{1,20}):(.+)")


def position(cursor: str | None) -> tuple[int, str] | None:
    if not cursor:
        return None
    if not (found := _CURSOR.fullmatch(cursor)):
        raise RpcError(Code.INVALID_PARAMS, "The cursor is not one that session/list gave. Leave it out.")
    return int(found[1]), found[2]


def page(latest_first: Iterable[Listing]) -> Json:
    listings = list(itertools.islice(latest_first, PAGE_SIZE + 1))
    reply: Json = {"sessions": [_info(listing) for listing in listings[:PAGE_SIZE]]}
    if len(listings) > PAGE_SIZE:
        reply["nextCursor"] = f"{listings[-2].updated_ns}:{listings[-2].id}"
    return reply


def _info(listing: Listing) -> Json:
    updated = datetime.fromtimestamp(listing.updated_ns / 1e9, UTC).isoformat(timespec="milliseconds")
    return {"sessionId": listing.id, "cwd": listing.cwd, "title": listing.title or None, "updatedAt": updated}
