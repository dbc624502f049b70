"""Asks Ollama for its models and their windows, which its chat endpoint neither tells nor lets a request set."""

import httpx2

from acp_server.base.network import Network
from acp_server.models.provider_http import TIMEOUT, bearer, http_client

_LIST_SECONDS = 5


class OllamaApi:
    def __init__(self, base_url: str, key: str | None, network: Network) -> None:
        self._api = base_url.rstrip("/").removesuffix("/v1") + "/api"
        self._http = http_client(network, base_url, bearer(key))
        self._untold: set[str] = set()  # models that run elsewhere, or on a server that is too old to say

    async def window(self, name: str) -> int | None:
        """Only a loaded model has a window, so this loads it, as the request that follows would.

        A failure is met again, and reported, by that request.
        """
        if name in self._untold:
            return None
        try:
            if (running := await self._running(name)) is None:
                if (await self._http.post(f"{self._api}/generate", json={"model": name}, timeout=TIMEOUT)).is_error:
                    return None  # the user may yet pull it
                running = await self._running(name)
        except httpx2.TransportError:
            return None
        except (httpx2.HTTPError, ValueError):
            running = None
        match running:
            case {"context_length": int(window)} if window > 0:
                return window
        self._untold.add(name)
        return None

    async def installed(self) -> list[str]:
        """No names, if the server does not tell."""
        try:
            return [name.removesuffix(":latest") for name in await self._listed("tags")]
        except (httpx2.HTTPError, ValueError):
            return []

    async def aclose(self) -> None:
        await self._http.aclose()

    async def _running(self, name: str) -> object:
        """The model's entry among those that are loaded, or None."""
        names, loaded = (name.lower(), f"{name}:latest".lower()), await self._listed("ps")
        return next((entry for each, entry in loaded.items() if each.lower() in names), None)

    async def _listed(self, path: str) -> dict[str, object]:
        """The entries of one of Ollama's lists of models, by name."""
        response = await self._http.get(f"{self._api}/{path}", timeout=_LIST_SECONDS)
        match response.raise_for_status().json():
            case {"models": list(models)}:
                return {str(each.get("name") or each.get("model")): each for each in models if isinstance(each, dict)}
        raise ValueError("not Ollama's list of models")
