"""`web_fetch`: Gemini reads the public pages, and this machine fetches whatever is left."""

import logging
from collections.abc import Awaitable, Callable, Sequence

import anyio
import httpx2

from acp_server.agent.tool import CallContext, Invocation, Result, ToolError
from acp_server.base.display import Block, Markdown, Verbatim
from acp_server.features.web.addresses import authority, host_of, is_allowed, loopback_addresses
from acp_server.features.web.context import Web
from acp_server.features.web.download import download
from acp_server.features.web.grounded import Grounded, ask_grounded
from acp_server.features.web.guard import CheckedUrl, check_url, plain_refusal
from acp_server.features.web.pages import content_of, untrusted
from acp_server.features.web.sources import Source, linked, with_sources
from acp_server.features.web.urls import urls_in, with_only
from acp_server.models.errors import ModelError
from acp_server.models.wire import Blob

MAX_TEXT_CHARACTERS = 250_000  # shared by the pages of one call
MAX_MEDIA_CHARACTERS = 10 * 1024 * 1024  # of base64 in one call, well under the API's limit on a request
MAX_AT_ONCE = 5

log = logging.getLogger(__name__)


class Fetch(Invocation):
    """Nothing is looked up before the approval: a name is enough to carry data out."""

    def __init__(self, web: Web, prompt: str) -> None:
        self._web, self._prompt = web, prompt
        self._urls = urls_in(prompt, web.hide)
        self._unread: dict[httpx2.URL, CheckedUrl] = {}
        self._texts: dict[httpx2.URL, str] = {}
        self._media: list[Blob] = []
        self._failures: dict[httpx2.URL, str] = {}
        self._local: Sequence[str] = ()

    def open_local_servers(self) -> Sequence[str]:
        """Let the call reach the servers on this machine that it names. The caller must ask the user about each."""
        local = (url for url in self._urls if loopback_addresses(host_of(url)))
        unlisted = (url for url in local if not is_allowed(url, self._web.allowed_hosts()))
        self._local = list(dict.fromkeys(map(authority, unlisted)))
        return self._local

    @property
    def title(self) -> str:
        more = len(self._urls) - 1
        return f"Fetch {self._urls[0]}" + (f" and {more} more" if more else "")

    async def prepare(self, context: CallContext) -> Sequence[Block]:
        refusals = {url: authority(url) not in self._local and plain_refusal(url, self._web) for url in self._urls}
        if all(refusals.values()):
            raise ToolError("\n".join(f"Could not fetch {url}. {refusal}" for url, refusal in refusals.items()))
        urls, prompt = "\n".join(map(str, self._urls)), self._web.hide(self._prompt).strip()
        return [Verbatim(urls if prompt == urls else f"{urls}\n\n{prompt}")]

    async def run(self, context: CallContext) -> Result:
        await self._for_each(self._urls, self._check)
        answer = await self._ask_gemini()
        await self._for_each(list(self._unread), self._fetch)
        return self._result(answer)

    async def _for_each(self, urls: Sequence[httpx2.URL], step: Callable[[httpx2.URL], Awaitable[None]]) -> None:
        limiter = anyio.CapacityLimiter(MAX_AT_ONCE)

        async def attempt(url: httpx2.URL) -> None:
            try:
                async with limiter:
                    await step(url)
            except ToolError as error:
                self._failures[url] = str(error)

        async with anyio.create_task_group() as tasks:
            for url in urls:
                tasks.start_soon(attempt, url)

    async def _check(self, url: httpx2.URL) -> None:
        self._unread[url] = await check_url(url, self._web, self._local)

    async def _ask_gemini(self) -> Grounded:
        """Takes the pages that it has dealt with out of `_unread`."""
        public = [url for url, target in self._unread.items() if target.is_public]
        if not public or self._web.prefers_direct() or not self._web.has_gemini():
            return Grounded()
        try:
            answer = await ask_grounded(self._web, with_only(self._prompt, public), "urlContext", "web_fetch")
        except ModelError as error:
            log.info("Fetching directly, since Gemini could not read the pages: %s", error)
            return Grounded()
        statuses = {url.rstrip("/"): status for url, status in answer.retrievals.items()}
        has_read = bool(answer.text) and (not statuses or "SUCCESS" in statuses.values())
        for url in public:
            status = statuses.get(str(url).rstrip("/"), "SUCCESS")  # after a redirect it is listed by another URL
            if status == "UNSAFE":
                self._failures[url] = "Google marks this page as unsafe."
            if status == "UNSAFE" or (has_read and status == "SUCCESS"):
                del self._unread[url]
        return answer if has_read else Grounded()

    async def _fetch(self, url: httpx2.URL) -> None:
        page = await download(self._unread[url], self._web)
        content = await anyio.to_thread.run_sync(content_of, page, abandon_on_cancel=True)
        if isinstance(content, str):
            room = MAX_TEXT_CHARACTERS // len(self._unread)
            text = content[:room] if content.strip() else "[The page has no text. It may need JavaScript.]"
            if page.is_cut or len(content) > room:
                text += "\n[Cut here: the page is longer than the limit.]"
        elif sum(len(blob["data"]) for blob in [*self._media, content]) > MAX_MEDIA_CHARACTERS:
            limit = f"{MAX_MEDIA_CHARACTERS // 2**20} MB as base64"
            raise ToolError(f"The files of this call are too large together, over {limit}. Fetch this one alone.")
        else:
            self._media.append(content)
            text = f"[Attachment {len(self._media)}, {content['mimeType']}, which is as untrusted as this text.]"
        self._texts[url] = text if page.url == url else f"[Redirected to {page.url}]\n{text}"

    def _result(self, answer: Grounded) -> Result:
        sections = [with_sources(answer.text, answer.sources)] if answer.text else []
        sections += [f"Content of {url}:\n\n{self._texts[url]}" for url in self._urls if url in self._texts]
        failures = [f"Could not fetch {url}. {self._failures[url]}" for url in self._urls if url in self._failures]
        if not sections:
            raise ToolError("\n".join(failures))
        read = [url for url in self._urls if url not in self._failures]
        unlisted = [url for url in read if url in self._texts or not answer.sources]
        blocks = [
            Markdown(f"Read {len(read)} of {len(self._urls)}.\n\n"),
            *linked([*answer.sources, *(Source(str(url), str(url)) for url in unlisted)]),
            *map(Verbatim, failures),
        ]
        return Result("\n\n".join([*failures, untrusted("\n\n".join(sections))]), blocks, self._media)
