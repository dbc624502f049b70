"""Google's Application Default Credentials, whose token requests our client sends. Slow to import, and blocks."""

import os
import warnings
from collections.abc import Sequence
from typing import Any

import google.auth
import google.auth.credentials
from google.auth.transport.requests import Request

from acp_server.base.network import Network
from acp_server.base.requests_session import requests_session

KEY_FILE = "GOOGLE_APPLICATION_CREDENTIALS"
CLOUD_SCOPE = "https://www.googleapis.com/auth/cloud-platform"


def token_request(network: Network) -> Request:
    """What a credential's `refresh` takes."""
    return Request(requests_session(network))


def find_credentials(key_file: str | None, network: Network, scopes: Sequence[str] | None) -> tuple[Any, str | None]:
    """The credentials and their project. `key_file` is the variable's value, wherever it was set.

    May ask a cloud's metadata server. Raises `GoogleAuthError`.
    """
    auth: Any = google.auth  # it has no annotations
    request = token_request(network)
    try:
        if not key_file or key_file == os.environ.get(KEY_FILE):
            credentials, project = auth.default(scopes, request)
        else:
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # of files from strangers
                credentials, project = auth.load_credentials_from_file(os.path.expanduser(key_file), request=request)
            credentials = auth.credentials.with_scopes_if_required(credentials, scopes)
    except (OSError, AttributeError) as error:  # a folder, or JSON that is no object
        raise auth.exceptions.DefaultCredentialsError(f"{key_file} is not a file of credentials") from error
    return credentials, project


class RoutedCredentials(google.auth.credentials.Credentials):
    """For a library that would refresh `credentials` with an HTTP client of its own."""

    def __init__(self, credentials: Any, network: Network) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._credentials, self._request = credentials, token_request(network)

    @property
    def quota_project_id(self) -> str | None:
        return getattr(self._credentials, "quota_project_id", None)

    def refresh(self, request: object) -> None:
        self._credentials.refresh(self._request)
        self.token, self.expiry = self._credentials.token, self._credentials.expiry
