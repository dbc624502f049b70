import asyncio
import json
import os

from acp_server.conversations.entries import Prompted, Replied
from acp_server.conversations.store import Store
from acp_server.features.memory.inbox import Inbox
from acp_server.features.memory.proposal import Proposal
from acp_server.features.memory.reader import FEWEST_PROMPTS
from tests.benchmarks.limits.trials import exactly, saying, trial
from tests.support.gemini import say
from tests.support.waiting import PATIENCE


async def read_by_auto_memory(bench, conversations, *texts):
    """The notice, once the reading of these idle conversations is over. The first gives a proposal for each text."""
    bench.settings(experimental={"autoMemory": True})
    exchange = [Prompted(["Use pnpm."], [{"text": "Use pnpm."}]), Replied([{"text": "Ok."}], "m")]
    with bench.at_home():
        store = Store()
        for name in conversations:
            store.write(name, bench.project.root, exchange * FEWEST_PROMPTS)
            os.utime(store.path(name), (1, 1))
    bench.model.aside(say(json.dumps({"proposals": [{"kind": "memory", "new": text} for text in texts]})))
    await bench.prompt()
    async with asyncio.timeout(PATIENCE):
        while "proposals for you" not in bench.editor.said:  # a notice waits for a turn
            await asyncio.sleep(0.1)
            await bench.prompt()
    return saying(bench.editor.said, "proposals for you")


@trial("features.memory.proposal.MAX_PROPOSAL_CHARACTERS")
async def proposal(bench, limit):
    saying(await read_by_auto_memory(bench, ["one"], "a" * limit, "§" * (limit + 1)), "(1)")
    assert "§" not in await bench.prompt("/memory inbox")
    return "Of two proposals, only the one at the limit is waiting"


@trial("features.memory.reader.MAX_WAITING")
async def waiting(bench, limit):
    with bench.at_home():
        for number in range(limit - 1):
            Inbox(bench.project.root).add(Proposal(kind="memory", new=f"- Fact {number}."))
    saying(await read_by_auto_memory(bench, ["one", "two"], "- One more."), f"({limit})")
    return exactly(1, len(bench.asides), "of two conversations read")
