"""One unattended conversation, through the same host as every other front end."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import anyio

from acp_server.agent.events import CallEnded, Event, Notice, Stop
from acp_server.agent.host import Host, SessionRequest
from acp_server.agent.prompt import Quoted
from acp_server.agent.tool import Tool
from acp_server.agent.user import Nobody
from acp_server.base.errors import ExplainedError, first_cause
from acp_server.base.values import value_type
from acp_server.conversations.messages import last_answer
from acp_server.models.errors import ModelError

_HERE = Path(__file__).parent

#: Gives a host whose sessions are under these policy files.
Hosts = Callable[[Sequence[Path]], Host]


class UnfinishedError(ExplainedError):
    """The conversation did not come to its own end."""


@value_type
class Role:
    prompt: str  # the names of data files
    policies: Sequence[str]
    minutes: float
    bundles: Sequence[Path] = ()


CRITIC = Role("critique", ["unattended"], minutes=10)
ADVISER = Role("reason", ["unattended", "reasoning"], minutes=30, bundles=[_HERE / "bundle"])
AUTHOR = Role(ADVISER.prompt, [*ADVISER.policies, "writing"], ADVISER.minutes, ADVISER.bundles)


def prompt_text(name: str) -> str:
    return (_HERE / "prompts" / f"{name}.md").read_text(encoding="utf-8").strip()


@value_type
class Conversations:
    hosts: Hosts
    say: Callable[[str], None]

    async def hold(self, role: Role, root: Path, tools: Sequence[Tool], task: str, papers: Mapping[str, str]) -> str:
        """The final answer. `papers` are attached, so an `@name` in one opens no file. Raises `UnfinishedError`."""
        host = self.hosts([_HERE / "policies" / f"{name}.toml" for name in role.policies])
        brief = f"{prompt_text(role.prompt)}\n\n{prompt_text('untrusted')}"
        request = SessionRequest(root, _Log(self.say), client="acp-bot", role=brief, tools=tools, bundles=role.bundles)
        try:
            with anyio.fail_after(role.minutes * 60):
                async with host.open(request) as session:
                    stop = await session.prompt([task, *(Quoted(name, text) for name, text in papers.items())])
                    answer = last_answer(session.agent.conversation.entries)
        except Exception as error:
            raise UnfinishedError(_cause(error, role)) from error
        if stop is not Stop.END_TURN:
            raise UnfinishedError(f"The model was stopped early ({stop}).")
        return answer


def _cause(error: BaseException, role: Role) -> str:
    match error := first_cause(error):
        case TimeoutError():
            return f"The model did not finish within {role.minutes:g} minutes."
        case ExplainedError() | ModelError():
            return str(error)
    return f"An internal error: {error!r}."


@value_type
class _Log(Nobody):
    """The user of an unattended run, who keeps a log and approves nothing."""

    say: Callable[[str], None]

    def emit(self, event: Event) -> None:
        match event:
            case Notice(text):
                self.say(f"Notice: {text}")
            case CallEnded(card, failed):
                self.say(f"{'Failed' if failed else 'Ran'}: {card.title}")
