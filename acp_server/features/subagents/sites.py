"""Which addresses `agents.browser.allowedDomains` lets the browser reach. Pure."""

import re
from collections.abc import Sequence
from urllib.parse import unquote, urlsplit

from acp_server.config.files import ConfigError

_DOMAIN = re.compile(r"\*|(\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*")
_EMBEDDED = re.compile(r"https?://[^\s&#?/]+", re.IGNORECASE)


class Sites:
    def __init__(self, domains: Sequence[str]) -> None:
        """`*.example.com` covers `example.com` too. Raises `ConfigError`."""
        self._hosts: list[str] = []
        for written in domains:
            domain = _ascii(written)
            if not _DOMAIN.fullmatch(domain):
                raise ConfigError(
                    f"`agents.browser.allowedDomains`: {written[:100]!r} is not a domain. "
                    "Write `example.com`, `*.example.com` or `*`, with no scheme, port or path."
                )
            self._hosts += dict.fromkeys([domain, domain.removeprefix("*.")])
        if not self._hosts:
            raise ConfigError("`agents.browser.allowedDomains` is empty. Name a domain, or `*` for all.")

    def url_patterns(self) -> list[str]:
        """What the browser enforces on links, redirects and all that a page loads. Empty for no limit."""
        return [] if "*" in self._hosts else [f"*://{host}:*/*" for host in self._hosts]

    def allow(self, url: str) -> bool:
        """An address inside this one counts too, since a translator or a cache would fetch it."""
        return url == "about:blank" or all(map(self._allow_host, [url, *_EMBEDDED.findall(unquote(url))]))

    def _allow_host(self, url: str) -> bool:
        try:
            parts = urlsplit(url.strip().replace("\\", "/"))  # as browsers read a backslash
        except ValueError:
            return False
        host = _ascii(parts.hostname or "")
        if parts.scheme not in ("http", "https") or not host:
            return False
        return any(host.endswith(each[1:]) if each.startswith("*") else host == each for each in self._hosts)


def _ascii(host: str) -> str:
    try:
        return host.lower().encode("idna").decode()
    except UnicodeError:
        return ""
