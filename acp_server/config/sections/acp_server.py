"""`acpServer`: the settings that Gemini CLI does not have."""

from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, StringConstraints

from acp_server.config.sections.base import Mark, Merge, Section, Strings, Trimmed
from acp_server.config.validation import CamelModel


class WebFetch(Section):
    allowed_hosts: Annotated[Strings, Merge.UNION, Mark.NOT_PROJECT] = ()


def checked_base_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or not url.isprintable():
        raise ValueError("Input should be a URL such as http://localhost:11434/v1")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise ValueError("The URL should hold no password or query. Name a key's variable in apiKeyEnv")
    return url.rstrip("/").removesuffix("/chat/completions")


def _by_name(models: object) -> object:
    names = [models] if isinstance(models, str) else models
    return {str(name): {} for name in names} if isinstance(names, list) else names


_ProviderName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$")]
_ModelName = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[A-Za-z0-9_@:./-]+$")]


class ProviderModel(CamelModel):
    model_config = ConfigDict(extra="forbid")

    name: str = ""
    context_window: Annotated[int, Field(ge=1024)] = 32_768
    tools: bool = True
    inputs: tuple[Literal["image", "audio", "pdf"], ...] = ()
    reasoning_effort: bool = False
    options: dict[str, Any] = Field(default_factory=dict)


class Provider(CamelModel):
    """A server of models, and the API that it speaks."""

    model_config = ConfigDict(extra="forbid")

    api: Literal["chat", "anthropic", "responses"] = "chat"
    base_url: Annotated[Trimmed, AfterValidator(checked_base_url)]
    api_key_env: Annotated[str, StringConstraints(pattern=r"^([A-Za-z_][A-Za-z0-9_]*)?$")] = ""
    models: Annotated[dict[_ModelName, ProviderModel], Field(min_length=1), BeforeValidator(_by_name)]
    cheap_model: Trimmed = ""
    web_search: bool = False


class Routing(Section):
    classifier: Trimmed = ""
    web: Annotated[Trimmed, Field(pattern=r"^([A-Za-z0-9_@:-]+([./][A-Za-z0-9_@:-]+)*)?$")] = ""


_Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Price(CamelModel):
    """US dollars for a million tokens. Without a price of their own, cached tokens cost as much as other input."""

    model_config = ConfigDict(extra="forbid")

    input: _Dollars
    output: _Dollars
    cached: _Dollars | None = None
    cache_write: _Dollars | None = None


_ListedModel = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[A-Za-z0-9_-]+/\S+$")]


class Cost(Section):
    limit: Annotated[_Dollars | None, Mark.GUARD] = None
    # A low price would raise the limit, so no project may give one.
    prices: Annotated[dict[str, Price | _ListedModel], Merge.BY_NAME, Mark.NOT_PROJECT] = {}  # noqa: RUF012


class LanguageServer(CamelModel):
    """A server that checks edits. Under the name of a built-in one, it changes only the fields that it gives."""

    model_config = ConfigDict(extra="forbid")

    command: Strings = ()
    #: Each file ending, with the protocol's name for its language.
    languages: dict[Annotated[str, StringConstraints(pattern=r"^\.[^./\\]+$", to_lower=True)], str] = {}  # noqa: RUF012
    initialization_options: dict[str, Any] | None = None
    settings: dict[str, Any] | None = None
    enabled: bool = True


class AcpServer(Section):
    # An address here is sent the user's code and a key, so no project may name one.
    providers: Annotated[dict[_ProviderName, Provider], Merge.BY_NAME, Mark.NOT_PROJECT] = {}  # noqa: RUF012
    routing: Annotated[Routing, Mark.NOT_PROJECT] = Routing.model_construct()
    cost: Cost = Cost.model_construct()
    language_servers: Annotated[dict[_ProviderName, LanguageServer], Merge.BY_NAME] = {}  # noqa: RUF012
    web_fetch: WebFetch = WebFetch.model_construct()

    @property
    def key_variables(self) -> tuple[str, ...]:
        return tuple(provider.api_key_env for provider in self.providers.values() if provider.api_key_env)
