"""Asks before a built-in provider takes a key or an address from the project's `.env`."""

from urllib.parse import urlsplit

from acp_server.agent.agent import Agent
from acp_server.agent.events import ControlsChanged, Stop
from acp_server.agent.plugin import Halt
from acp_server.agent.user import Option, ask
from acp_server.base.display import Markdown
from acp_server.base.markdown import code, inert
from acp_server.config.files import ConfigError
from acp_server.models.built_in_access import BuiltInAccess, ProjectOffer

_USE = Option("allow", "Use it in this project", lasting=True)
_NOT_NOW = Option("not-now", "Not now", allows=False)
_NEVER = Option("reject", "Never use it", allows=False, lasting=True)


async def ask_about_project_access(agent: Agent, access: BuiltInAccess, model: str) -> None:
    """Ask about the provider that would answer for `model` or, if none would, about each that could."""
    if not (offers := access.offers()):
        return
    available_models = agent.controls.available_models
    for name, offer in offers.items():
        own = available_models.own_for(model)
        has_no_model = not own and not available_models.has_gemini()
        if (own and own.provider_name == name) or (has_no_model and offer.access.key and offer.access.provider.offered):
            await _ask(agent, access, offer)


async def _ask(agent: Agent, access: BuiltInAccess, offer: ProjectOffer) -> None:
    provider, file = offer.access.provider, code(str(offer.path))
    usual = access.all()[provider.name]
    what, facts = _account(offer, usual.base_url)
    otherwise = f"After a no, requests go to {inert(usual.describe())}." if usual.is_usable else ""
    question = f"Use this project's {what} for {provider.title}?"
    answer = await ask(agent.user, question, [Markdown(f"{file} {facts} {otherwise}")], [_USE, _NOT_NOW, _NEVER])
    if answer is None and agent.user.present:
        raise Halt(Stop.END_TURN, f"Nothing was sent to {provider.title}.")
    if answer is None:
        way_out = "Say yes once in a chat, or set the variables for this process."
        agent.notice(f"The {what} for {provider.title} in {file} needs a yes, so it is not used. {way_out}")
    try:
        access.decide(offer, answer == _USE, lasting=bool(answer and answer.lasting))
    except ConfigError as error:
        agent.notice(f"{error} Your answer holds for this conversation only.")
    agent.user.emit(ControlsChanged())


def _account(offer: ProjectOffer, usual_url: str) -> tuple[str, str]:
    """What is on offer, and what a yes would mean."""
    offered, provider = offer.access, offer.access.provider
    if offered.base_url == usual_url:
        billed = "Its owner would pay for your requests, and may be able to read them."
        return "key", f"sets {code(offered.variable)}. {billed}"
    host = code(urlsplit(offered.base_url).netloc or "an address that is no URL")
    key = "the key in that file" if offered.key else "no key"
    sent = f"Your prompts and code would go to {host}, with {key}. Your own key is never sent there."
    return "address", f"sets {code(provider.address_variable)}. {sent}"
