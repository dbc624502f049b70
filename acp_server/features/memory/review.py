"""`/memory inbox`, `accept` and `dismiss`. An accepted proposal is written through the gate, like any edit."""

from pathlib import Path

from acp_server.agent.agent import Agent
from acp_server.agent.gate import run_call
from acp_server.agent.plugin import CommandError
from acp_server.base.markdown import code, fenced, inert
from acp_server.base.values import value_type
from acp_server.features.memory.inbox import Inbox
from acp_server.features.memory.proposal import MisfitError, Proposal, Targets
from acp_server.policy.tool_names import WRITE_FILE
from acp_server.workspace.errors import FileError, MissingFileError
from acp_server.workspace.view import View

_HOW = "`/memory accept ID` applies one; add `user` or `project` to move it. `/memory dismiss ID` or `all` drops them."


@value_type
class Review:
    inbox: Inbox
    targets: Targets
    switched_on: bool

    async def answer(self, agent: Agent, rest: str) -> str:
        verb, *words = rest.lower().split()
        try:
            match verb:
                case "accept":
                    return await self._accept(agent, words)
                case "dismiss":
                    return self._dismiss(words)
            return self._list(agent)
        except OSError as error:
            raise CommandError(f"The inbox in {self.inbox.folder} cannot be used: {error.strerror}.") from None

    def _list(self, agent: Agent) -> str:
        if not (waiting := self.inbox.waiting()):
            return "No proposals are waiting." + ("" if self.switched_on else " `experimental.autoMemory` is off.")
        return "\n\n".join([*(self._describe(agent, key, each) for key, each in waiting.items()), _HOW])

    def _describe(self, agent: Agent, proposal_id: str, proposal: Proposal) -> str:
        target = agent.view.workspace.display(self.targets.of(proposal))
        described = f"description: {proposal.description}\n" if proposal.kind == "skill" and not proposal.old else ""
        sides = (("-", proposal.old), ("+", described + proposal.new))
        change = "\n".join(f"{sign} {line}" for sign, text in sides for line in text.splitlines())
        why = inert(" ".join(proposal.why.split()))
        return f"**{code(proposal_id)}** in {code(target)}. {why}\n\n{fenced(change, 'diff')}"

    async def _accept(self, agent: Agent, words: list[str]) -> str:
        if not words or words[1:] not in ([], ["user"], ["project"]):
            raise CommandError(_HOW)
        proposal = self._find(words[0])
        path = self.targets.of(proposal.model_copy(update={"scope": words[1]}) if words[1:] else proposal)
        name = code(agent.view.workspace.display(path))
        try:
            text = await text_of(agent, path)
            content = proposal.applied_to(text)
        except (MisfitError, FileError) as error:
            raise CommandError(f"It does not fit {name} as that is now: {str(error).rstrip('.')}. {_HOW}") from None
        view = await View.knowing(agent.view.workspace, path, text)  # not the model's, which has seen neither text
        result = await run_call(agent, WRITE_FILE, {"file_path": str(path), "content": content}, view=view)
        if result.failed:
            return f"{name} was not changed, and the proposal is still waiting."
        self.inbox.settle(words[0])
        return f"Saved in {name}."

    def _dismiss(self, words: list[str]) -> str:
        if not words:
            raise CommandError(_HOW)
        chosen = self.inbox.waiting() if words == ["all"] else {word: self._find(word) for word in words}
        for proposal_id in chosen:
            self.inbox.settle(proposal_id)
        return f"Dismissed {len(chosen)}. The same text will not be proposed again."

    def _find(self, proposal_id: str) -> Proposal:
        if proposal := self.inbox.waiting().get(proposal_id):
            return proposal
        raise CommandError(f"No proposal {code(proposal_id[:100])} is waiting. `/memory inbox` shows their ids.")


async def text_of(agent: Agent, path: Path) -> str | None:
    """The file as the user sees it, or None if missing. Raises `FileError`."""
    try:
        return (await agent.view.workspace.read(path)).text
    except MissingFileError:
        return None
