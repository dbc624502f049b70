"""The chat in a terminal."""

from acp_server.terminal.history import PrivateHistory
from tests.benchmarks.limits.trials import trial
from tests.support.chat import UP, TerminalChat
from tests.support.waiting import until


@trial("terminal.history.MAX_ENTRIES")
async def history(bench, limit):
    with bench.at_home():
        typed = PrivateHistory(bench.project.root, hide=str)
        for number in range(limit + 1):
            typed.store_string(f"Prompt {number}")
    chat = TerminalChat()
    await chat.start(bench.project)
    try:
        await chat.idle("/keys")
        with bench.timed():
            chat.press(UP * (limit + 1), "!")
            await until(lambda: chat.typed.endswith("!"))
        assert chat.typed == "> Prompt 1!"
    finally:
        await chat.close()
    return f"Of {limit + 1:,}, Up went back to the second"
