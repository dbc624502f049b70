"""Finding the URLs in a prompt. Pure."""

import re
from collections.abc import Callable, Collection
from urllib.parse import unquote

import httpx2

from acp_server.agent.tool import ToolError

MAX_URLS = 20
MAX_PROMPT_CHARACTERS = 100_000

# Ends at white space, at quotes, at CJK punctuation, and where a Markdown link or a list goes on to the next URL.
_URL = re.compile(
    r"(?:https?|[a-z][a-z0-9]{1,15})://(?:(?!\]\(|[,;]https?://)[^\s<>\"`\u201c\u201d\u3001\u3002\uff08\uff09\uff0c])+",
    re.IGNORECASE,
)
_GITHUB_FILE = re.compile(r"(/[^/]+/[^/]+)/blob(/[^?]+)")
_OPENERS = {")": "(", "]": "[", "}": "{"}


def urls_in(prompt: str, hide: Callable[[str], str]) -> list[httpx2.URL]:
    """Each http and https URL once, as it will be fetched. Raises `ToolError`."""
    if not prompt.strip():
        raise ToolError("The 'prompt' parameter cannot be empty.")
    if len(prompt) > MAX_PROMPT_CHARACTERS:
        raise ToolError(f"The prompt is longer than {MAX_PROMPT_CHARACTERS:,} characters. Shorten it.")
    written = [text for found in _URL.findall(prompt) if _is_web(text := _trimmed(found))]
    if any(hide(form) != form for text in written for form in (text, unquote(text))):
        raise ToolError("A URL in the prompt holds a key or token, so nothing was fetched. Leave it out.")
    urls = list(dict.fromkeys(_as_fetched(text) for text in written))
    if not urls:
        raise ToolError("The prompt must hold at least one URL that starts with http:// or https://.")
    if len(urls) > MAX_URLS:
        raise ToolError(f"The prompt holds {len(urls)} URLs. Give at most {MAX_URLS} in one call.")
    return urls


def with_only(prompt: str, urls: Collection[httpx2.URL]) -> str:
    """The prompt with these URLs as they will be fetched, and without any other."""

    def rewrite(found: re.Match[str]) -> str:
        text = _trimmed(found[0])
        url = _as_fetched(text) if _is_web(text) else None
        return (str(url) if url in urls else "(a link left out)") + found[0][len(text) :]

    return _URL.sub(rewrite, prompt)


def parse(text: str, base: httpx2.URL | None = None) -> httpx2.URL:
    """Raises `ToolError` for a URL that we would not fetch from any host."""
    try:
        url = base.join(text) if base else httpx2.URL(text)
        is_whole = bool(url.host) and "%" not in url.host and 0 <= (url.port or 0) < 2**16
    except (httpx2.InvalidURL, ValueError):
        is_whole = False
    if not is_whole or url.scheme not in ("http", "https"):
        what = "Its target" if base else repr(text[:200])  # a server's words are not quoted outside the marker
        raise ToolError(f"{what} is not a valid http or https URL.")
    if url.userinfo:
        raise ToolError(f"The URL for {url.host} holds a user name or password. Leave them out.")
    return url.copy_with(fragment=None)


def _as_fetched(text: str) -> httpx2.URL:
    url = parse(text)
    if url.host in ("github.com", "www.github.com") and (file := _GITHUB_FILE.match(url.raw_path.decode("ascii"))):
        return httpx2.URL(f"https://raw.githubusercontent.com{file[1]}{file[2]}")
    return url


def _is_web(text: str) -> bool:
    return text.lower().startswith(("http://", "https://"))


def _trimmed(text: str) -> str:
    """Cut off the sentence's punctuation, but for a bracket that the URL opened."""
    spare = {closer: text.count(closer) - text.count(opener) for closer, opener in _OPENERS.items()}
    end = len(text)
    while (last := text[end - 1]) in ".,;:!?'*" or spare.get(last, 0) > 0:
        spare[last] = spare.get(last, 0) - 1
        end -= 1
    return text[:end]
