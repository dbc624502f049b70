"""`find_references`: the lines that use a symbol, without those of files that a search would not show."""

from collections.abc import Sequence
from pathlib import Path

import anyio.to_thread

from acp_server.agent.agent import Agent
from acp_server.agent.approval import may_quote
from acp_server.agent.tool import CallContext, Invocation, Result
from acp_server.base.display import Location, Verbatim
from acp_server.base.terminal_text import spelled_out
from acp_server.features.code.symbols.reach import WITHHELD, counted, in_words, off_limits, settled
from acp_server.features.code.symbols.target import Servers, Target
from acp_server.workspace.encoding import as_shown
from acp_server.workspace.view import View

MAX_REFERENCES = 100
_MAX_LINE_CHARACTERS = 200
_CARD_LINES = 20


class FindReferences(Invocation):
    def __init__(self, file_path: str, line: int, symbol: str, view: View, servers: Servers) -> None:
        self._workspace, self._target = view.workspace, Target(view.workspace, servers, file_path, line, symbol)
        self._location = Location(self._target.path, max(line, 1))

    @property
    def title(self) -> str:
        return f"Find references to {self._target.name}"

    @property
    def locations(self) -> Sequence[Location]:
        return [self._location]

    async def run(self, context: CallContext) -> Result:
        workspace, target = self._workspace, self._target
        await target.check_readable(context.agent)
        async with target.located("referencesProvider") as server:
            if not (places := await settled(server, lambda: target.references(server))):
                raise target.unknown(server)
        barred = await anyio.to_thread.run_sync(off_limits, workspace, places)
        for path in places.keys() - barred.keys():
            if await is_kept_from(context.agent, path):
                barred[path] = WITHHELD
        lines = [(path, at) for path in sorted(places.keys() - barred.keys()) for at in sorted({*dict(places[path])})]
        shown = lines[:MAX_REFERENCES]
        files = await workspace.reader.snapshots(path for path, _ in shown if server.text(path) is None)
        texts = {path: (files[path].text if path in files else server.text(path)) or "" for path in dict(shown)}
        split = {path: text.split("\n") for path, text in texts.items()}
        told = [f"{target.name} is on {counted(len(lines), 'line')} in {counted(len(dict(lines)), 'file')}:"]
        told += [quoted(workspace.display(path), at + 1, "".join(split[path][at : at + 1])) for path, at in shown]
        if rest := lines[MAX_REFERENCES:]:
            told.append(f"[{len(rest):,} more, in {workspace.display_all(dict(rest))}. grep_search can show them.]")
        if barred:
            told.append(f"[Also used in, but not shown: {in_words(workspace, barred)}.]")
        return Result("\n".join(told), [Verbatim("\n".join(told[:_CARD_LINES] + ["…"] * (len(told) > _CARD_LINES)))])


async def is_kept_from(agent: Agent, path: Path) -> bool:
    """Whether a rule against reading or searching keeps the file's lines from the model."""
    searches = (
        agent.action(tool, {}, [path]) for tool in agent.tools() if tool.kind.only_looks and not tool.mcp_server
    )
    return not await may_quote(agent, path) or any(map(agent.policy.withholds, searches))


def quoted(name: str, number: int, line: str) -> str:
    text = as_shown(line.strip())
    return f"{spelled_out(name)}:{number}: {text[:_MAX_LINE_CHARACTERS]}{'…' * (len(text) > _MAX_LINE_CHARACTERS)}"
