"""Tokens from the user's Google Cloud credentials: their own, or a service account's that they may impersonate."""

import os
import time
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

import anyio
import httpx2

from acp_server.config.sections.mcp import McpServer
from acp_server.extensions.mcp.endpoints import require_tls
from acp_server.extensions.mcp.servers import ServerError

IAM_URL = "https://iamcredentials.googleapis.com"
_CLOUD_SCOPE = "https://www.googleapis.com/auth/cloud-platform"
_KEY_FILE = "GOOGLE_APPLICATION_CREDENTIALS"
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
        import google.auth
        from google.auth.exceptions import GoogleAuthError
        from google.auth.transport.requests import Request

        auth: Any = google.auth  # it has no annotations
        scopes = [_CLOUD_SCOPE] if self._impersonates else list(self._config.oauth.scopes)
        try:
            if not self._credentials:
                named = None if _KEY_FILE in os.environ else self._env.get(_KEY_FILE)  # by a `.env` file
                self._credentials, _ = auth.load_credentials_from_file(named, scopes) if named else auth.default(scopes)
            self._credentials.refresh(Request())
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
        response = httpx2.post(
            f"{self._iam_url}/v1/projects/-/serviceAccounts/{quote(account, safe='@')}:generateIdToken",
            json={"audience": self._config.target_audience, "includeEmail": True},
            headers={**billing, "Authorization": f"Bearer {self._credentials.token}"},
            timeout=_REQUEST_SECONDS,
        )
        if not response.is_success:
            raise ServerError(
                f"Google would not let you impersonate {account} (HTTP {response.status_code}); "
                "you need the role Service Account Token Creator on it"
            )
        self._good_until = time.time() + _ID_TOKEN_SECONDS
        return str(response.json()["token"])
