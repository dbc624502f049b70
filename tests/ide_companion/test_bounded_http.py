import gzip

import httpx2
import pytest

from ide_companion.bounded_http import bounded
from tests.bot.github_stand_in import GitHubStandIn, Reply

LIMIT = 2**20
EVENTS = "text/event-stream"


async def test_a_body_is_limited_after_decompression_and_a_stream_of_events_is_not():
    async def body_of(content, status=200, method="GET", accept=EVENTS, **headers):
        site.route(method, "/", Reply(content, status, {name.replace("_", "-"): it for name, it in headers.items()}))
        return (await client.request(method, site.url, headers={"Accept": accept}, follow_redirects=True)).content

    full, over = b"a" * LIMIT, b"a" * (LIMIT + 1)
    with GitHubStandIn(token=None) as site:
        async with bounded(httpx2.AsyncClient(trust_env=False), LIMIT) as client:
            assert await body_of(gzip.compress(full), Content_Encoding="gzip") == full
            assert await body_of(over, Content_Type=EVENTS) == over
            with pytest.raises(httpx2.StreamError, match="limit of 1 MB"):
                await body_of(gzip.compress(over), Content_Encoding="gzip")
            for read_whole in (
                {"status": 500},
                {"status": 307, "Location": "/x"},
                {"method": "DELETE"},
                {"accept": "*/*"},
            ):
                with pytest.raises(httpx2.StreamError, match="limit of 1 MB"):
                    await body_of(over, Content_Type=EVENTS, **read_whole)
