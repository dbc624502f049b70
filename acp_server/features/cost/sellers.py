"""Whose list price applies to a model: that of the server's owner, or else that of the maker behind a gateway. Pure."""

from acp_server.models.available import OwnModel
from acp_server.models.built_in import built_in_providers

#: The sellers to look among, each a name or the URL of an API, and the model's name there.
PriceQuery = tuple[tuple[str, ...], str]

_GOOGLE = "https://generativelanguage.googleapis.com"
_MAKERS = {"anthropic": "anthropic", "responses": "openai"}  # by API; anybody's models stand behind the chat API


def gemini_query(model: str, gateway: str | None, *, has_limit: bool) -> PriceQuery | None:
    is_priced = has_limit or _is_hosted(gateway or _GOOGLE)
    return (("google",), model.rpartition("models/")[2]) if is_priced else None


def own_query(model: OwnModel, *, has_limit: bool) -> PriceQuery | None:
    url, built_in = model.provider.base_url, built_in_providers().get(model.provider_name)
    sellers = [url] if _is_hosted(url) else []
    if built_in and not built_in.is_local:
        sellers.append(built_in.name)
    elif (maker := _MAKERS.get(model.provider.api)) and (has_limit or sellers):
        sellers.append(maker)
    return (tuple(sellers), model.name) if sellers else None


def _is_hosted(url: str) -> bool:
    """A server without TLS is likely the user's own, and may give a famous name to a free model.

    So only a limit, which had better hold in vain than not at all, gives it the maker's price.
    """
    return url.startswith("https://")
