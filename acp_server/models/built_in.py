"""The providers that need no settings, from `providers.toml`, and how variables lead to one. Pure."""

import functools
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import field
from enum import Enum, auto
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from acp_server.base.values import value_type
from acp_server.models.wire import Json

if TYPE_CHECKING:
    from acp_server.config.sections.acp_server import Provider, ProviderModel

_LISTENING_EVERYWHERE = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}


@value_type
class BuiltInProvider:
    name: str
    title: str
    api: str
    base_url: str
    address_variable: str
    key_variable: str
    token_variable: str = ""  # holds the key where `key_variable` does not, as is usual for a gateway
    keys_page: str = ""
    cheap_model: str = ""
    web_search: bool = False
    is_local: bool = False  # it needs no key, and what its models take depends on how they were installed
    host_port: int = 0
    id_starts: Sequence[str] = ()  # of the models that it makes
    offered: Mapping[str, str] = field(default_factory=dict)
    unknown_model: Json = field(default_factory=dict)

    @property
    def key_variables(self) -> list[str]:
        return list(filter(None, (self.key_variable, self.token_variable)))

    @property
    def variables(self) -> list[str]:
        return [*self.key_variables, self.address_variable]

    @property
    def how_to_get_access(self) -> str:
        return f"Set {self.key_variable}, or run `acp-server auth --method {self.name}` (keys are at {self.keys_page})."

    def makes(self, model: str) -> bool:
        return model.startswith(tuple(self.id_starts))

    def url_for(self, address: str) -> str:
        """The base URL that a value of `address_variable` stands for. Raises `ValueError`."""
        from acp_server.config.sections.acp_server import checked_base_url

        return checked_base_url(_host_url(address, self.host_port) if self.host_port else address)


def _host_url(address: str, default_port: int) -> str:
    """As Ollama reads OLLAMA_HOST, which also tells its server where to listen."""
    has_scheme = "://" in address
    is_bare_ipv6 = not has_scheme and address.count(":") > 1 and "[" not in address
    parts = urlsplit(address if has_scheme else f"http://[{address}]" if is_bare_ipv6 else f"http://{address}")
    if "@" in parts.netloc:
        raise ValueError
    host = _LISTENING_EVERYWHERE.get(parts.hostname or "", parts.hostname or "")
    port = parts.port if has_scheme or parts.port is not None else default_port
    netloc = (f"[{host}]" if ":" in host else host) + ("" if port is None else f":{port}")
    return parts._replace(netloc=netloc, path=f"{parts.path.rstrip('/').removesuffix('/v1')}/v1").geturl()


class Origin(Enum):
    """Where a key or an address came from."""

    NOWHERE = auto()
    VARIABLES = auto()  # perhaps set for another program
    SIGN_IN = auto()
    PROJECT = auto()


@value_type
class ProviderAccess:
    """The way to a built-in provider. The key and the address belong together."""

    provider: BuiltInProvider
    origin: Origin = Origin.NOWHERE
    key: str = field(default="", repr=False)
    address: str = field(default="", repr=False)  # as written; empty for the provider's own
    variable: str = ""  # the one that held the key
    fault: str = ""  # why a stored key could not be read

    @property
    def is_usable(self) -> bool:
        """A server at another address may well need no key."""
        return self.origin is not Origin.NOWHERE or self.provider.is_local

    @property
    def base_url(self) -> str:
        """Empty if the address is no URL."""
        try:
            return self.provider.url_for(self.address) if self.address else self.provider.base_url
        except ValueError:
            return ""

    @property
    def problem(self) -> str:
        """Why no request can be sent, if none can."""
        provider = self.provider
        if not self.is_usable:
            return self.fault or f"There is no key for {provider.title}. {provider.how_to_get_access}"
        if not self.base_url:
            example = provider.base_url.removesuffix("/v1") if provider.host_port else provider.base_url
            return f"{provider.address_variable} should be a URL with no password or query, such as {example}."
        return self.fault

    def describe(self) -> str:
        provider = self.provider
        source = {Origin.SIGN_IN: "your stored key", Origin.PROJECT: "this project's .env"}.get(self.origin)
        where = f" at {urlsplit(self.base_url).netloc}" if self.address or provider.is_local else ""
        source = source or self.variable or "no key"
        return f"{provider.title}{where}, with {source}"

    def as_settings(self) -> "Provider":
        """What the provider's entry in `acpServer.providers` would be, less its models and key."""
        from acp_server.config.sections.acp_server import Provider

        own = self.provider
        values: Json = {"api": own.api, "cheap_model": own.cheap_model, "web_search": own.web_search}
        return Provider.model_construct(base_url=self.base_url, models={}, **values)


def access_in(provider: BuiltInProvider, variables: Mapping[str, str], origin: Origin) -> ProviderAccess:
    values = {name: variables.get(name, "").strip() for name in provider.variables}
    variable = next(filter(values.get, provider.key_variables), "")
    key, address = values.get(variable, ""), values[provider.address_variable]
    return ProviderAccess(provider, origin if key or address else Origin.NOWHERE, key, address, variable)


@functools.cache
def _data() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("providers.toml").read_text(encoding="utf-8"))


@functools.cache
def built_in_providers() -> Mapping[str, BuiltInProvider]:
    return {name: BuiltInProvider(name, **entry) for name, entry in _data()["providers"].items()}


def built_in_key_variables() -> list[str]:
    return [name for provider in built_in_providers().values() for name in provider.key_variables]


@functools.lru_cache(maxsize=64)
def model_settings(provider_name: str, model: str) -> "ProviderModel":
    """What is known of a built-in provider's model."""
    from acp_server.config.sections.acp_server import ProviderModel

    provider, known = built_in_providers()[provider_name], _data()["models"]
    values = {**provider.unknown_model, "name": provider.offered.get(model, "")}
    last_part = model.rpartition("/")[2].replace(".", "-")
    for start in () if provider.is_local else sorted(known, key=len):
        if last_part.startswith(start.replace(".", "-")):
            values |= known[start]
    return ProviderModel.model_validate(values)
