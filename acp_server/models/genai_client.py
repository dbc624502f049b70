"""The only module that imports google-genai. Slow to import and to construct: do both in a thread.

The SDK chooses the endpoint, signs the request and parses the event stream. We call it below its typed methods,
which convert and encode every content on every request, and re-encode thought signatures that must go back unchanged.
"""

import contextlib
import ssl
from collections.abc import AsyncGenerator
from typing import Any, cast
from urllib.parse import urlsplit

import google.auth.exceptions
import httpx2
from google import genai
from google.genai import errors, types

from acp_server import NAME, VERSION
from acp_server.base.http import async_client, blocking_client, setup_error_behind
from acp_server.base.redaction import Redactor
from acp_server.models.access import Access
from acp_server.models.body_encoder import BodyEncoder
from acp_server.models.catalog import RESOURCES
from acp_server.models.errors import Fault, ModelError, from_api, passing
from acp_server.models.event_stream import keep_only_data
from acp_server.models.retry_limits import CONNECT_SECONDS, SILENCE_SECONDS
from acp_server.models.wire import Json

_ADC_HELP = "Run `gcloud auth application-default login`, or `acp-server auth` to use a key."
_NO_KEY = "none"  # the SDK insists on a key, though a gateway may need none
#: The SDK's own timeout is one number for both waits, and none by default.
_TIMEOUTS = httpx2.Timeout(SILENCE_SECONDS, connect=CONNECT_SECONDS).as_dict()
_UNREACHABLE = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError, google.auth.exceptions.TransportError)


class GenaiClient:
    def __init__(self, access: Access) -> None:
        self._access = access
        self._encoder = BodyEncoder()
        # Our own HTTP client, or the SDK would switch to aiohttp and its errors whenever that is installed.
        self._http = async_client(
            access.network,
            follow_redirects=False,
            event_hooks={"request": [self._adjust], "response": [keep_only_data]},
        )
        # For the SDK's blocking client and WebSockets, which we never use. It spares loading certificates for them.
        trusts_nobody = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        options = types.HttpOptions(
            base_url=access.base_url,
            api_version=access.api_version or ("v1beta1" if access.uses_vertex else "v1beta"),  # as Gemini CLI
            headers={"User-Agent": f"{NAME}/{VERSION}"},
            httpx_async_client=self._http,
            httpx_client=blocking_client(access.network),
            client_args={"verify": trusts_nobody},
            async_client_args={"ssl": trusts_nobody},
        )
        self._sdk = genai.Client(vertexai=access.uses_vertex, http_options=options, **_credentials(access))

    async def stream(self, model: str, body: Json) -> AsyncGenerator[Json, None]:
        path = f"{self._resource(model)}:streamGenerateContent?alt=sse"
        try:
            request = self._sdk._api_client._build_request("post", path, {})
            request.data = self._encoder.encode(body)
            response = await self._sdk._api_client._async_request_once(request, stream=True)  # retries are ours
            async with contextlib.aclosing(cast(AsyncGenerator[object, None], response.async_segments())) as chunks:
                async for chunk in chunks:
                    if not isinstance(chunk, dict):
                        raise passing("The API sent something that is not a reply.")
                    if next(iter(chunk), None) == "error":
                        await errors.APIError.raise_error_async(chunk["error"].get("code"), chunk, None)
                    yield chunk
        except errors.APIError as error:
            raise from_api(error.code if isinstance(error.code, int) else 500, self._reported(error), model) from None
        except _UNREACHABLE as error:
            host = urlsplit(self._access.base_url or "").hostname or "Google's API"
            if mendable := setup_error_behind(error):
                raise ModelError(Fault.OTHER, f"Could not reach {host}.", str(mendable)) from None
            way_out = "Check the network and any proxy, or run `acp-server doctor`."
            raise ModelError(Fault.PASSING, f"Could not reach {host} ({str(error) or 'timed out'}).", way_out) from None
        except (httpx2.HTTPError, errors.UnknownApiResponseError, UnicodeDecodeError):
            raise passing("The connection to the model broke off.") from None
        except google.auth.exceptions.GoogleAuthError as error:
            raise ModelError(Fault.ACCESS, f"Your Google credentials were refused ({error}).", _ADC_HELP) from None

    async def aclose(self) -> None:
        await self._http.aclose()

    def _reported(self, error: errors.APIError) -> Json:
        """The response's `error` object, without our secrets, which an API or a gateway may quote back."""
        details = error.details if isinstance(error.details, dict) else {}
        reported = details.get("error", details)
        fields = reported if isinstance(reported, dict) else {"message": reported}
        redactor = Redactor()
        for secret in self._access.secrets:
            redactor.learn(secret)
        return fields | {"message": redactor.hide(str(fields.get("message") or ""))}

    def _resource(self, model: str) -> str:
        if model.startswith(RESOURCES):
            return model
        name = model.removeprefix("models/")
        return f"publishers/google/models/{name}" if self._access.uses_vertex else f"models/{name}"

    async def _adjust(self, request: httpx2.Request) -> None:
        request.extensions["timeout"] = _TIMEOUTS
        if not self._access.api_key:
            request.headers.pop("x-goog-api-key", None)
        request.headers.update(dict(self._access.headers))


def _credentials(access: Access) -> dict[str, Any]:
    if access.api_key or not access.uses_vertex:
        return {"api_key": access.api_key or _NO_KEY}
    from acp_server.base.google_auth import CLOUD_SCOPE, KEY_FILE, RoutedCredentials, find_credentials

    try:
        # May ask a cloud metadata server, which is why only a user who chose this method gets here.
        credentials, own_project = find_credentials(access.key_file, access.network, [CLOUD_SCOPE])
    except google.auth.exceptions.GoogleAuthError as error:
        if access.key_file:
            raise ModelError(
                Fault.ACCESS, f"{KEY_FILE} cannot be used ({error.args[0]}).", "Mend or unset it."
            ) from None
        raise ModelError(Fault.ACCESS, "No Application Default Credentials were found.", _ADC_HELP) from None
    project = access.project or own_project or getattr(credentials, "quota_project_id", None)
    if not project:
        way_out = "Set GOOGLE_CLOUD_PROJECT, or run `acp-server auth`."
        raise ModelError(Fault.ACCESS, "Vertex AI needs a Google Cloud project.", way_out)
    return {
        "credentials": RoutedCredentials(credentials, access.network),
        "project": project,
        "location": access.location or "global",
    }
