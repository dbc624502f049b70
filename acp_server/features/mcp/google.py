"""Tokens from the user's Google Cloud credentials: their own, or a service account's that they may impersonate."""

import time
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

import anyio

from acp_server.base.http import blocking_client
from acp_server.base.network import Network
from acp_server.config.sections.mcp import McpServer
from acp_server.features.mcp.endpoints import require_tls
from acp_server.features.mcp.servers import ServerError

IAM_URL = "https://iamcredentials.googleapis.com"
_ID_TOKEN_SECONDS = 55 * 60  # they last an hour
_REQUEST_SECONDS = 30


class GoogleTokens:
    def __init__(self, config: McpServer, env: Mapping[str, str], iam_url: str = IAM_URL) -> None:
        self._impersonates = config.auth_provider_type == "service_account_impersonation"
        if self._impersonates and not (config.target_audience and config.target_service_account):
            raise ServerError("impersonation needs `targetAudience` and `targetServiceAccount`")
        if not (self._impersonates or config.oauth.scopes):
            raise ServerError("`google_credentials` needs `oauth.scopes`")
        require_tls(config.address)
        self.headers: dict[str, str] = {}
        self._config, self._env, self._iam_url = config, env, iam_url
        self._credentials: Any = None
        self._token: str | None = None
        self._good_until = 0.0
        self._lock = anyio.Lock()

    async def token(self, refused: str | None = None) -> str | None:
        async with self._lock:
            fresh = self._token and (time.time() < self._good_until if self._impersonates else self._credentials.valid)
            if not fresh or self._token == refused:
                self._token = await anyio.to_thread.run_sync(self._fetch, abandon_on_cancel=True)
            return self._token

    def _fetch(self) -> str:
        from google.auth.exceptions import GoogleAuthError

        from acp_server.base.google_auth import CLOUD_SCOPE, KEY_FILE, find_credentials, token_request

        network = Network.of(self._env)
        scopes = [CLOUD_SCOPE] if self._impersonates else list(self._config.oauth.scopes)
        try:
            if not self._credentials:
                self._credentials, _ = find_credentials(self._env.get(KEY_FILE), network, scopes)
            self._credentials.refresh(token_request(network))
        except GoogleAuthError as error:
            way_out = "run `gcloud auth application-default login`"
            raise ServerError(f"your Google credentials gave no token ({error.args[0]}); {way_out}") from None
        project = self._credentials.quota_project_id
        billing = {"X-Goog-User-Project": project} if project else {}
        if self._impersonates:
            return self._impersonate(billing)
        self.headers = billing
        return str(self._credentials.token)

    def _impersonate(self, billing: Mapping[str, str]) -> str:
        account = self._config.target_service_account or ""
        with blocking_client(Network.of(self._env), timeout=_REQUEST_SECONDS) as http:
            response = http.post(
                f"{self._iam_url}/v1/projects/-/serviceAccounts/{quote(account, safe='@')}:generateIdToken",
                json={"audience": self._config.target_audience, "includeEmail": True},
                headers={**billing, "Authorization": f"Bearer {self._credentials.token}"},
            )
        if not response.is_success:
            raise ServerError(
                f"Google would not let you impersonate {account} (HTTP {response.status_code}); "
                "you need the role Service Account Token Creator on it"
            )
        self._good_until = time.time() + _ID_TOKEN_SECONDS
        return str(response.json()["token"])
