"""`/auth`: show the access in use, switch to another that is set up, or sign out."""

from functools import partial

from acp_server.agent.agent import Agent
from acp_server.agent.events import ControlsChanged
from acp_server.agent.models import Models
from acp_server.agent.plugin import Command, CommandError
from acp_server.agent.user import Option, ask
from acp_server.base.display import Markdown
from acp_server.base.markdown import code, inert
from acp_server.models.access import EditorSignIn
from acp_server.models.built_in import built_in_providers
from acp_server.models.credentials import Method

_METHODS = {"key": Method.API_KEY, "google": Method.GOOGLE_ACCOUNT, "vertex": Method.VERTEX} | {
    method.value: method for method in Method
}
_WAYS = (
    "`/auth login key`, `google`, `vertex`, `anthropic`, `openai` or `openrouter` switches to a method that is set up, "
    "and `/auth logout` signs out. "
    "To store a key or a project, run `acp-server auth` in a terminal, and then send `/auth login`."
)
_NO_KEYS_HERE = "`/auth` takes no key: what you type here is kept with the conversation. If that was one, replace it."
_SIGNING_OUT = "The stored sign-in and every stored key are deleted, and every thread in this window loses its access."
_SIGN_OUT, _STAY = Option("allow", "Sign out"), Option("reject", "Stay signed in", allows=False)


def auth_command(models: Models) -> Command:
    return Command("auth", "Show or change how you are signed in", partial(_auth, models), "[login [METHOD] | logout]")


async def _auth(models: Models, agent: Agent, rest: str) -> str:
    match rest.lower().split():
        case [] | ["status"]:
            return f"{_access(models)}\n\n{_WAYS}"
        case ["logout" | "signout"]:
            if await ask(agent.user, "Sign out?", [Markdown(_SIGNING_OUT)], [_SIGN_OUT, _STAY]) != _SIGN_OUT:
                return "You are still signed in. In a terminal, `acp-server auth --sign-out` asks nothing."
            await models.line.sign_out()
            return "Signed out. Variables and gcloud's credentials are untouched, and `/auth login` uses them again."
        case ["login" | "signin"]:
            await models.sign_in(None, EditorSignIn())
            await models.check_access()
            return _access(models)
        case ["login" | "signin", name] | [name] if name in _METHODS:
            await models.line.sign_in(_METHODS[name])
            return f"{_access(models)} This lasts until the agent restarts."
        case ["login" | "signin", name] | [name] if name in built_in_providers():
            return await _switch_to(name, models, agent)
    return f"{_NO_KEYS_HERE}\n\n{_access(models)}\n\n{_WAYS}"


async def _switch_to(name: str, models: Models, agent: Agent) -> str:
    models.built_in.ask_again(name)
    if name not in models.built_in.offers():
        await models.sign_in(name, EditorSignIn())
    await models.check_access()
    own = models.available_models.own()
    if not (access := own.built_in.get(name)):
        raise CommandError(f"Your settings replace the provider {name}, or switch it off. `/model` lists the models.")
    if access.problem and name not in models.built_in.offers():
        raise CommandError(access.problem)
    if not access.provider.offered:
        return f"{_access(models)} Choose a model with `/model {name}/MODEL`."
    chosen = models.available_models.chosen_own()
    model = chosen.id if chosen and chosen.provider_name == name else f"{name}/{next(iter(access.provider.offered))}"
    agent.controls.choose_model(model)
    agent.user.emit(ControlsChanged())
    return f"{_access(models)} The model for this session is now {code(model)}."


def _access(models: Models) -> str:
    return f"Access: {inert(models.describe())}."
