"""The only module that imports google-genai. Slow to import and to construct: do both in a thread.

The SDK finds a model's address, signs for it, and reads an error's status. We send the body ourselves: its types would
convert the whole history for every request, drop the fields that they don't know, and re-encode thought signatures,
which must go back unchanged.
"""

import contextlib
import json
import re
from collections.abc import AsyncGenerator
from typing import Any
from urllib.parse import urlsplit

import google.auth.exceptions
import httpx2
from google import genai
from google.genai import errors, types

from acp_server import NAME, VERSION
from acp_server.base.certificates import no_certificates
from acp_server.base.http import async_client, async_transport, blocking_client, setup_error_behind
from acp_server.base.redaction import Redactor
from acp_server.models.access import Access
from acp_server.models.catalog import RESOURCES
from acp_server.models.errors import Fault, ModelError, from_api, passing
from acp_server.models.event_stream import json_events
from acp_server.models.gemini_body import BodyBuilder
from acp_server.models.memo import ContentMemo
from acp_server.models.retry_limits import CONNECT_SECONDS, SILENCE_SECONDS
from acp_server.models.wire import Json
from acp_server.rpc.framing import compact_json

_ADC_HELP = "Run `gcloud auth application-default login`, or `acp-server auth` to use a key."
_GOOGLE = "https://generativelanguage.googleapis.com"
_MODEL_NAME = re.compile(r"[^\x00-\x20\x7f?#&\\{}]+")
_SEARCH: Json = {"googleSearch": {}}
_NO_KEY = "none"  # the SDK insists on a key, though a gateway may need none
#: The SDK's own timeout is one number for both waits, and none by default.
_TIMEOUTS = httpx2.Timeout(SILENCE_SECONDS, connect=CONNECT_SECONDS).as_dict()
_UNREACHABLE = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError, google.auth.exceptions.TransportError)


class BodyEncoder:
    """A request's body as JSON, in which only what differs from the last one has to be encoded."""

    def __init__(self) -> None:
        self._contents = ContentMemo(_json)
        self._settings: Json = {}  # every field but the contents: the system prompt, the tools and so on
        self._prefix = b"{"

    def encode(self, body: Json) -> bytes:
        settings = {key: value for key, value in body.items() if key != "contents"}
        if settings != self._settings:
            fields = (b"%b:%b," % (_json(key), _json(value)) for key, value in settings.items())
            self._settings, self._prefix = settings, b"{" + b"".join(fields)
        return b'%b"contents":[%b]}' % (self._prefix, b",".join(self._contents.map(body["contents"])))


def _json(value: object) -> bytes:
    return compact_json(value, exact=True)


class _Addressed(Exception):
    """Stops the SDK when its request is ready."""

    def __init__(self, request: httpx2.Request) -> None:
        self.request = request


async def _stop_before_sending(request: httpx2.Request) -> None:
    raise _Addressed(request)


class GenaiClient:
    def __init__(self, access: Access) -> None:
        self._access = access
        self.bodies, self._encoder = BodyBuilder(), BodyEncoder()
        self._transport = async_transport(access.network, ready_for=access.base_url or _GOOGLE)
        self._cookies = httpx2.Cookies()  # by which a gateway may keep a conversation on one server
        self._envelopes: dict[str, httpx2.Request] = {}  # by model
        # For the SDK's blocking client and WebSockets, which we never use. It spares loading certificates for them.
        trusts_nobody = no_certificates().context
        options = types.HttpOptions(
            base_url=access.base_url,
            api_version=access.api_version or ("v1beta1" if access.uses_vertex else "v1beta"),  # as Gemini CLI
            headers={"User-Agent": f"{NAME}/{VERSION}"},
            httpx_async_client=async_client(access.network, event_hooks={"request": [_stop_before_sending]}),
            httpx_client=blocking_client(access.network),
            client_args={"verify": trusts_nobody},
            async_client_args={"ssl": trusts_nobody},
        )
        credentials = _credentials(access)
        self._sdk = genai.Client(vertexai=access.uses_vertex, http_options=options, **credentials)
        self._place = "projects/{project}/locations/{location}/".format(**credentials) if _uses_tokens(access) else ""

    async def stream(self, model: str, body: Json) -> AsyncGenerator[Json, None]:
        try:
            async with (
                self._post(model, body) as reply,
                contextlib.aclosing(json_events(reply.aiter_bytes())) as chunks,
            ):
                async for chunk in chunks:
                    if not isinstance(chunk, dict):
                        raise passing("The API sent something that is not a reply.")
                    if next(iter(chunk), None) == "error":
                        await errors.APIError.raise_error_async(chunk["error"].get("code"), chunk, None)
                    yield chunk
        except errors.APIError as error:
            status, is_search = error.code if isinstance(error.code, int) else 500, _SEARCH in body.get("tools", ())
            raise from_api(status, self._reported(error), model, is_search=is_search) from None
        except _UNREACHABLE as error:
            host = urlsplit(self._access.base_url or "").hostname or "Google's API"
            if mendable := setup_error_behind(error):
                raise ModelError(Fault.OTHER, f"Could not reach {host}.", str(mendable)) from None
            way_out = "Check the network and any proxy, or run `acp-server doctor`."
            raise ModelError(Fault.PASSING, f"Could not reach {host} ({str(error) or 'timed out'}).", way_out) from None
        except (httpx2.HTTPError, json.JSONDecodeError, UnicodeDecodeError):
            raise passing("The connection to the model broke off.") from None
        except google.auth.exceptions.GoogleAuthError as error:
            raise ModelError(Fault.ACCESS, f"Your Google credentials were refused ({error}).", _ADC_HELP) from None

    async def aclose(self) -> None:
        await self._transport.aclose()

    @contextlib.asynccontextmanager
    async def _post(self, model: str, body: Json) -> AsyncGenerator[httpx2.Response, None]:
        """Send the request, and give the reply unread."""
        envelope, content = await self._envelope(model), self._encoder.encode(body)
        request = httpx2.Request(
            "POST",
            envelope.url,
            headers=envelope.headers,
            cookies=self._cookies,
            content=content,
            extensions={"timeout": _TIMEOUTS},
        )
        async with contextlib.aclosing(await self._transport.handle_async_request(request)) as reply:
            reply.request = request
            if "set-cookie" in reply.headers:
                self._cookies.extract_cookies(reply)
            await errors.APIError.raise_for_async_response(reply)
            yield reply

    async def _envelope(self, model: str) -> httpx2.Request:
        """A request's address and headers. Signed with a key they never change, but a token expires."""
        if known := self._envelopes.get(model):
            return known
        try:
            # Its call to generate would first build validators for the whole API, in 30 ms and 2 MB.
            await self._sdk.aio.models.get(model=self._resource(model))
        except _Addressed as addressed:
            envelope = addressed.request
        path, _, query = str(envelope.url).partition("?")
        envelope.url = httpx2.URL(f"{path}:streamGenerateContent?{query}").copy_add_param("alt", "sse")
        if not self._access.api_key:
            envelope.headers.pop("x-goog-api-key", None)
        envelope.headers.update(dict(self._access.headers))
        if not _uses_tokens(self._access):
            self._envelopes[model] = envelope
        return envelope

    def _reported(self, error: errors.APIError) -> Json:
        """The response's `error` object, without our secrets, which an API or a gateway may quote back."""
        details = error.details if isinstance(error.details, dict) else {}
        reported = details.get("error", details)
        fields = reported if isinstance(reported, dict) else {"message": reported}
        redactor = Redactor()
        redactor.learn(*self._access.secrets)
        return fields | {"message": redactor.hide(str(fields.get("message") or ""))}

    def _resource(self, model: str) -> str:
        if ".." in model or not _MODEL_NAME.fullmatch(model):  # the SDK would raise a bare ValueError
            raise ModelError(Fault.OTHER, f"{model} is not a model's name.", "Choose another model.")
        if not model.startswith(RESOURCES):
            model = "publishers/google/" * self._access.uses_vertex + f"models/{model.removeprefix('models/')}"
        return model if model.startswith("projects/") else self._place + model


def _uses_tokens(access: Access) -> bool:
    return access.uses_vertex and not access.api_key


def _credentials(access: Access) -> dict[str, Any]:
    if not _uses_tokens(access):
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
