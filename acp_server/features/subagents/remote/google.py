"""Google's tokens for a remote agent. They go to Google's own hosts and no other."""

import os
from collections.abc import Mapping
from typing import Any

import anyio

from acp_server.base.network import Network
from acp_server.config.sections.mcp import McpServer
from acp_server.features.mcp.google import GoogleTokens
from acp_server.features.mcp.servers import ServerError
from acp_server.features.subagents.remote.schemes import Google

_CLOUD_SCOPE = "https://www.googleapis.com/auth/cloud-platform"


def google_tokens(scheme: Google, host: str, env: Mapping[str, str]) -> "GoogleTokens | IdentityTokens":
    """Raises `ServerError`."""
    if host.endswith(".run.app"):
        return IdentityTokens(f"https://{host}", env)
    if not host.endswith(".googleapis.com"):
        raise ServerError(f"`google-credentials` go only to *.googleapis.com and *.run.app, and not to {host}")
    config = {
        "url": f"https://{host}",
        "auth_provider_type": "google_credentials",
        "oauth": {"scopes": list(scheme.scopes) or [_CLOUD_SCOPE]},
    }
    return GoogleTokens(McpServer.model_validate(config), env)


class IdentityTokens:
    """For Cloud Run. One is kept until it is refused."""

    def __init__(self, audience: str, env: Mapping[str, str]) -> None:
        self.headers: dict[str, str] = {}
        self._audience, self._env = audience, env
        self._token: str | None = None

    async def token(self, refused: str | None = None) -> str | None:
        if self._token in (None, refused):
            self._token = await anyio.to_thread.run_sync(self._fetch, abandon_on_cancel=True)
        return self._token

    def _fetch(self) -> str | None:
        from google.auth.exceptions import GoogleAuthError
        from google.oauth2 import credentials, id_token, service_account

        from acp_server.base.google_auth import KEY_FILE, find_credentials, token_request

        accounts: Any = service_account.IDTokenCredentials  # these have no annotations
        fetch: Any = id_token.fetch_id_token
        named, network = os.path.expanduser(self._env.get(KEY_FILE, "")), Network.of(self._env)
        try:
            found, _ = find_credentials(named, network, None)
            is_user = isinstance(found, credentials.Credentials)  # whose token cannot have an audience of our choice
            if named and isinstance(found, service_account.Credentials):
                found = accounts.from_service_account_file(named, target_audience=self._audience)
            elif not is_user:
                return str(fetch(token_request(network), self._audience))
            found.refresh(token_request(network))
        except GoogleAuthError as error:
            way_out = "run `gcloud auth application-default login`"
            raise ServerError(f"your Google credentials gave no identity token ({error.args[0]}); {way_out}") from None
        token: str | None = found.id_token if is_user else found.token
        return token
