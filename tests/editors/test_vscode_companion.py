"""The companion in a real VS Code."""

import json
import stat

import pytest
from playwright.async_api import expect

from tests.editors.companion_peer import connected
from tests.support.gemini import read, say
from tests.support.waiting import until

pytestmark = pytest.mark.editor


async def test_the_companion_shares_buffers_diffs_and_diagnostics_with_the_token_holder(project, model, vscode):
    file = project.write("data.json", '["😀",\r\n1]')
    await vscode.open("data.json")
    assert stat.S_IMODE(vscode.discovery_file.stat().st_mode) == 0o600

    async with connected(vscode.discovery_file) as companion:
        refused = {"Authorization": "Bearer wrong", "Origin": "http://localhost", "Host": "example.test"}
        answers = [await companion.http.post("/mcp", json={}, headers=[header]) for header in refused.items()]
        assert [answer.status_code for answer in answers] == [401, 403, 403]

        await vscode.press("Shift+ArrowRight")
        await until(lambda: '"selectedText": "["' in json.dumps(companion.told("ide/contextUpdate")[-1]))
        assert await companion.call("listDirtyBuffers") == {"buffers": []}
        assert await companion.call("readBuffer", project.path("closed.txt")) == {"open": False}
        version = (await companion.call("readBuffer", file))["version"]
        edited = await companion.call("applyEdit", file, version=version, text='["😁",\n1 2]')
        assert edited == {"applied": True, "version": version + 1}
        assert not (await companion.call("applyEdit", file, version=version, text="stale"))["applied"]
        assert (await companion.call("readBuffer", file))["text"] == '["😁",\n1 2]'
        dirty = await companion.call("listDirtyBuffers")
        assert dirty == {"buffers": [{"filePath": str(file), "version": version + 1}]}
        await vscode.page.locator(".squiggly-error").wait_for(state="attached")
        [problem] = (await companion.call("getDiagnostics", file, waitMs=3000))["diagnostics"]
        assert (problem["line"], problem["column"], problem["severity"]) == (2, 3, "error")

        assert await companion.call("openDiff", file, newContent="[]") == {"content": []}
        await vscode.type_at_end(vscode.proposal, "!")
        await vscode.answer_by_key("Control+Alt+Enter")
        assert await until(lambda: companion.told("ide/diffAccepted")) == [{"filePath": str(file), "content": "[]!"}]
        await companion.call("openDiff", file, newContent="{}")
        assert await companion.call("closeDiff", file) == {"content": "{}"}
        await expect(vscode.page.get_by_role("tab", name="(proposed)")).to_have_count(0)
        await companion.call("openDiff", file, newContent="0")
        await vscode.page.get_by_role("tab", name="(proposed)").click(button="middle")  # wherever the focus is
        assert await until(lambda: companion.told("ide/diffRejected")) == [{"filePath": str(file)}]

    model.will(read("data.json"), say("Read it."))
    await expect(await vscode.run_in_terminal("~/.local/bin/acp-server -p look")).to_contain_text("Read it.")
    assert "1 2]" in model.result
    assert file.read_bytes() == '["😀",\r\n1]'.encode()

    async with connected(vscode.discovery_file) as companion:
        assert await companion.call("saveBuffer", file, version=version) == {"saved": False}
        assert await companion.call("saveBuffer", file, version=version + 1) == {"saved": True}
        assert file.read_bytes() == '["😁",\r\n1 2]'.encode()
        assert await companion.call("listDirtyBuffers") == {"buffers": []}

        await companion.call("applyEdit", file, version=version + 1, text="[]")
        file.write_text('["changed by another program"]')
        assert (await companion.call("saveBuffer", file, version=version + 2))["isError"]
        assert file.read_text() == '["changed by another program"]'
