"""One turn each with ACP clients that others wrote, so that our test editor cannot share a mistake with the server."""

import asyncio
import shlex

import pytest

from tests.support import requires
from tests.support.gemini import read, replace, say, shell
from tests.support.requirements import NODE_MODULES
from tests.support.waiting import PATIENCE


@pytest.fixture(autouse=True)
def story(project, model):
    project.write("app.py", "a = 1\n")
    model.will(read("app.py"), replace("app.py", "a = 1", "a = 5"), shell("echo ran-$((6 * 7))"), say("It is 5 now."))


class SdkEditor:
    def __init__(self, buffer):
        self.buffer = buffer
        self.updates = []
        self.dialogs = []

    async def read_text_file(self, **request):
        return {"content": self.buffer}

    async def write_text_file(self, content, **request):
        self.buffer = content
        return {}

    async def request_permission(self, tool_call, options, **request):
        self.dialogs.append(tool_call)
        once = next(option for option in options if option.kind == "allow_once")
        return {"outcome": {"outcome": "selected", "optionId": once.option_id}}

    async def session_update(self, update, **notification):
        self.updates.append(update)


@pytest.mark.slow
async def test_the_official_python_sdk_runs_a_turn(project, model, caplog):
    import acp  # slow, and every test worker imports this module
    from acp.schema import ClientCapabilities, TextContentBlock

    editor = SdkEditor("a = 1\nb = 2\n")
    offer = ClientCapabilities.model_validate({"fs": {"readTextFile": True, "writeTextFile": True}})

    async with (
        asyncio.timeout(PATIENCE),
        acp.spawn_agent_process(editor, *project.command, "--acp", env=project.env, cwd=project.root) as (agent, _),
    ):
        await agent.initialize(protocol_version=acp.PROTOCOL_VERSION, client_capabilities=offer)
        session = await agent.new_session(cwd=str(project.root), mcp_servers=[])
        turn = await agent.prompt(
            session_id=session.session_id, prompt=[TextContentBlock(type="text", text="Set a to 5")]
        )

    assert turn.stop_reason == "end_turn"
    assert editor.buffer == "a = 5\nb = 2\n"
    assert [dialog.kind for dialog in editor.dialogs] == ["edit", "execute"]
    assert "ran-42" in model.result
    said = [update.content.text for update in editor.updates if update.session_update == "agent_message_chunk"]
    assert "It is 5 now." in "".join(said)
    assert not caplog.records, "The SDK logs a message that it cannot parse"


@pytest.mark.slow
async def test_acpx_runs_a_turn(project, model):
    requires("node")
    agent = shlex.join([*project.command, "--acp"])

    result = await project.run(NODE_MODULES / ".bin/acpx", "--agent", agent, "--approve-all", "exec", "Set a to 5")

    assert (result.returncode, result.stderr) == (0, "")
    assert project.path("app.py").read_text() == "a = 5\n"
    assert "ran-42" in model.result
    assert "It is 5 now." in result.stdout
