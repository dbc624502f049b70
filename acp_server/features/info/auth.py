"""`/auth`: show the access in use, switch to another that is set up, or sign out."""

from functools import partial

from acp_server.agent.agent import Agent
from acp_server.agent.plugin import Command
from acp_server.agent.user import Option, ask
from acp_server.base.display import Markdown
from acp_server.base.markdown import inert
from acp_server.models.credentials import Method
from acp_server.models.providers import GeminiConnection

_METHODS = {"key": Method.API_KEY, "google": Method.GOOGLE_ACCOUNT, "vertex": Method.VERTEX} | {
    method.value: method for method in Method
}
_WAYS = (
    "`/auth login key`, `google` or `vertex` switches to a method that is set up, and `/auth logout` signs out. "
    "To store a key or a project, run `acp-server auth` in a terminal, and then send `/auth login`."
)
_NO_KEYS_HERE = "`/auth` takes no key: what you type here is kept with the conversation. If that was one, replace it."
_SIGNING_OUT = "The stored sign-in and its key are deleted, and every thread in this window loses its access."
_SIGN_OUT, _STAY = Option("allow", "Sign out"), Option("reject", "Stay signed in", allows=False)


def auth_command(line: GeminiConnection) -> Command:
    return Command("auth", "Show or change how you are signed in", partial(_auth, line), "[login [METHOD] | logout]")


async def _auth(line: GeminiConnection, agent: Agent, rest: str) -> str:
    match rest.lower().split():
        case [] | ["status"]:
            return f"{_access(line)}\n\n{_WAYS}"
        case ["logout" | "signout"]:
            if await ask(agent.user, "Sign out?", [Markdown(_SIGNING_OUT)], [_SIGN_OUT, _STAY]) != _SIGN_OUT:
                return "You are still signed in. In a terminal, `acp-server auth --sign-out` asks nothing."
            await line.sign_out()
            return "Signed out. Variables and gcloud's credentials are untouched, and `/auth login` uses them again."
        case ["login" | "signin"]:
            await line.sign_in(None)
            return _access(line)
        case ["login" | "signin", name] | [name] if name in _METHODS:
            await line.sign_in(_METHODS[name])
            return f"{_access(line)} This lasts until the agent restarts."
    return f"{_NO_KEYS_HERE}\n\n{_access(line)}\n\n{_WAYS}"


def _access(line: GeminiConnection) -> str:
    return f"Access: {inert(line.describe())}."
