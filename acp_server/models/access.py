"""Which way to a model the user has set up. Touches no network."""

import re
from collections.abc import Mapping
from dataclasses import field, replace
from functools import partial
from urllib.parse import urlsplit

from acp_server.base.network import Network
from acp_server.base.values import value_type
from acp_server.config.files import ConfigError
from acp_server.models.credentials import Method, SignIn, load_sign_in
from acp_server.models.headers import Headers, extra_headers, secrets_in

KEY_VARIABLES = ("GEMINI_API_KEY", "GOOGLE_API_KEY")
SIGN_IN_HELP = (
    "Run `acp-server auth`, or set GEMINI_API_KEY (keys are at https://aistudio.google.com/apikey), ANTHROPIC_API_KEY, "
    "OPENAI_API_KEY or OPENROUTER_API_KEY. For a local model, choose ollama/MODEL."
)
_LOCATION = re.compile(r"[a-z0-9][a-z0-9-]*")
_PROJECT = re.compile(r"([a-z0-9.-]+:)?[a-z0-9][a-z0-9-]*")
_VERSION = re.compile(r"v[0-9][a-z0-9]*")
_TITLES = {
    Method.API_KEY: "a Gemini API key",
    Method.GATEWAY: "a gateway",
    Method.VERTEX: "Vertex AI",
    Method.GOOGLE_ACCOUNT: "a Google account, through Vertex AI",
    Method.COMPUTE: "this machine's Google Cloud credentials, through Vertex AI",
}


class NoAccessError(ConfigError):
    def __init__(self, message: str = f"There is no access to a model yet. {SIGN_IN_HELP}") -> None:
        super().__init__(message)


@value_type
class Access:
    method: Method
    api_key: str | None = field(default=None, repr=False)
    base_url: str | None = None
    project: str | None = None
    location: str | None = None
    api_version: str | None = None
    headers: Headers = field(default=(), repr=False)
    network: Network = field(default_factory=Network)
    key_file: str | None = None  # of Application Default Credentials

    @property
    def secrets(self) -> list[str]:
        return [self.api_key or "", *secrets_in(self.headers)]

    @property
    def uses_vertex(self) -> bool:
        return self.method not in (Method.API_KEY, Method.GATEWAY)

    def describe(self) -> str:
        title = _TITLES[self.method]
        return f"{title} at {urlsplit(self.base_url).hostname}" if self.base_url else title


@value_type
class EditorSignIn:
    """What an editor hands over as it signs in."""

    key: str | None = field(default=None, repr=False)
    gateway_url: str | None = None
    gateway_headers: Headers = field(default=(), repr=False)

    def variables(self) -> dict[str, str]:
        keys = dict.fromkeys(KEY_VARIABLES, self.key) if self.key else {}
        return keys | ({"GOOGLE_GEMINI_BASE_URL": self.gateway_url} if self.gateway_url else {})

    def applied_to(self, access: Access) -> Access:
        """The access with what the editor handed over.

        The user's own key and headers are not meant for the editor's gateway.
        """
        if self.gateway_url:
            return replace(access, api_key=self.key, headers=self.gateway_headers)
        return replace(access, headers=access.headers + self.gateway_headers)


def find_access(env: Mapping[str, str], method: Method | None = None) -> Access | None:
    """The access that `method` gives; or else the one that the variables name; or else the stored sign-in."""
    method = method or method_named_by(env)
    key = _key_in(env, method)
    stored = None if key else load_sign_in()
    if stored and (method in (None, stored.method) or (method, stored.method) == (Method.GATEWAY, Method.API_KEY)):
        return _access(method or stored.method, env, stored)
    return _access(method, env, SignIn(method=method, api_key=key)) if method else None


def method_named_by(env: Mapping[str, str]) -> Method | None:
    def is_on(*names: str) -> bool:
        return any(env.get(name, "").strip().lower() in ("true", "1") for name in names)

    if is_on("GOOGLE_GENAI_USE_GCA"):
        return Method.GOOGLE_ACCOUNT
    if is_on("GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_ENTERPRISE"):
        return Method.VERTEX
    if env.get("GOOGLE_GEMINI_BASE_URL", "").strip():
        return Method.GATEWAY
    if _key_in(env, Method.API_KEY):
        return Method.API_KEY
    return Method.COMPUTE if is_on("CLOUD_SHELL", "GEMINI_CLI_USE_COMPUTE_ADC") else None


def _key_in(env: Mapping[str, str], method: Method | None) -> str | None:
    gemini, google = (env.get(name, "").strip() for name in KEY_VARIABLES)
    if method in (Method.API_KEY, Method.GATEWAY):
        return gemini or google or None
    return (google or None) if method is Method.VERTEX else None


def _access(method: Method, env: Mapping[str, str], sign_in: SignIn) -> Access | None:
    check_key(sign_in.api_key)
    common = partial(
        Access,
        api_version=_api_version(env),
        headers=extra_headers(env, sign_in.api_key),
        network=Network.of(env),
        key_file=env.get("GOOGLE_APPLICATION_CREDENTIALS", "").strip() or None,
    )
    if method in (Method.API_KEY, Method.GATEWAY):
        access = common(method, sign_in.api_key, _url(env, "GOOGLE_GEMINI_BASE_URL"))
        return access if (access.api_key if method is Method.API_KEY else access.base_url) else None
    project = env.get("GOOGLE_CLOUD_PROJECT") or env.get("GOOGLE_CLOUD_PROJECT_ID") or sign_in.project
    location = env.get("GOOGLE_CLOUD_LOCATION") or sign_in.location
    return common(method, sign_in.api_key, _url(env, "GOOGLE_VERTEX_BASE_URL"), *cloud_names(project, location))


def check_key(key: str | None) -> None:
    """Refuse a key that a header cannot carry. Formats of keys change, so nothing else is checked."""
    if key and not (key.isascii() and key.isprintable()):
        raise ConfigError("The API key holds a character that no key has. Copy it again.")


def cloud_names(project: str | None, location: str | None) -> tuple[str | None, str | None]:
    """A project and a location as Google spells them. They become parts of a URL's path and host."""
    project, location = ((name or "").strip().lower() or None for name in (project, location))
    if project and not _PROJECT.fullmatch(project):
        raise ConfigError(f"{project!r} is not a Google Cloud project id. Use its id, such as my-shop-123.")
    if location and not _LOCATION.fullmatch(location):
        raise ConfigError(f"{location!r} is not a Google Cloud location. Use one such as global or europe-west4.")
    return project, location


def _api_version(env: Mapping[str, str]) -> str | None:
    """The API version, checked because it becomes a part of a URL's path."""
    version = env.get("GOOGLE_GENAI_API_VERSION", "").strip().lower()
    if version == "beta":  # as the SDK spells our default
        return None
    if version and not _VERSION.fullmatch(version):
        raise ConfigError("GOOGLE_GENAI_API_VERSION is not a version of the API. Use one such as v1 or v1beta.")
    return version or None


def _url(env: Mapping[str, str], name: str) -> str | None:
    url = env.get(name, "").strip()
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        valid = False
    if url and not valid:
        raise ConfigError(f"{name} is not a URL. It should look like https://host/path.")
    return url or None
