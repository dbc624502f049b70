"""What the web tools need from the session."""

from collections.abc import Awaitable, Callable, Mapping, Sequence

import anyio

from acp_server.base.values import value_type
from acp_server.models.wire import Model

#: Gives a name's addresses. Raises `OSError`.
Resolver = Callable[[str], Awaitable[Sequence[str]]]


async def look_up(host: str) -> Sequence[str]:
    return list(dict.fromkeys(address for *_, (address, _) in await anyio.getaddrinfo(host, None)))


@value_type
class Web:
    model: Model
    has_gemini: Callable[[], bool]  # only Gemini can read a page for us
    hide: Callable[[str], str]  # masks secrets
    env: Mapping[str, str]
    allowed_hosts: Callable[[], Sequence[str]]
    prefers_direct: Callable[[], bool]
    resolve: Resolver = look_up
    has_own_search: Callable[[], bool] = bool  # whether another provider searches in place of Gemini
