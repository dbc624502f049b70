"""Driving a real VS Code, which code-server serves to a headless Chromium, with our packaged extension installed.

A window takes seconds to open, so each test tells a long story.
"""

import asyncio
import contextlib
import json
import re
import shutil
import subprocess
from pathlib import Path

import psutil
from playwright.async_api import async_playwright, expect

from tests.editors.zed import EDITORS
from tests.support import requires
from tests.support.project import kill_group
from tests.support.requirements import unavailable
from tests.support.waiting import PATIENCE, until

CODE_SERVER = [EDITORS / "code-server/bin/node", EDITORS / "code-server/share/code-server/out/node/entry.js"]
VSIX = Path(__file__).parents[2] / "ide_companion/vscode/acp-server.vsix"
START_SECONDS = 120
COPY_AN_IMAGE = """async () => {
    const canvas = new OffscreenCanvas(120, 80), pen = canvas.getContext("2d");
    pen.fillStyle = "teal";
    pen.fillRect(0, 0, 120, 80);
    await navigator.clipboard.write([new ClipboardItem({"image/png": await canvas.convertToBlob()})]);
}"""
QUIET_SECONDS = 1  # a key answers only a question that has been there for a moment
SETTINGS = {
    "files.autoSave": "off",
    "workbench.startupEditor": "none",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "chat.disableAIFeatures": True,
    "git.enabled": False,
    "workbench.reduceMotion": "on",  # with no GPU, a spinner costs a core
    "editor.cursorBlinking": "solid",
    "remote.autoForwardPorts": False,
    "editor.minimap.enabled": False,
    "terminal.integrated.gpuAcceleration": "off",  # so that its text is in the page
    "terminal.integrated.shellIntegration.enabled": False,
    # Keys must type just what they say.
    "editor.quickSuggestions": {"other": "off"},
    "editor.suggestOnTriggerCharacters": False,
    "editor.autoClosingQuotes": "never",
    "editor.autoClosingBrackets": "never",
}


def agent_process():
    for child in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            if "--acp" in child.cmdline():
                return child
    return None


class VsCode:
    def __init__(self, project, extensions):
        """The first window of a run installs the extension in the folder `extensions`, and the others find it there."""
        requires("chromium")
        if not CODE_SERVER[1].exists():
            unavailable("code-server", f"code-server is not in {EDITORS}; CONTRIBUTING.md says how to install it")
        if not VSIX.exists():
            unavailable("code-server", "the extension is not built; run `npm run package` in ide_companion/vscode")
        expect.set_options(timeout=PATIENCE * 1000)
        self.project = project
        self.page = None
        self.extensions = extensions
        self._settings = dict(SETTINGS)
        self._cleanup = contextlib.AsyncExitStack()

    async def open(self, name, *, settings=None, trusted=True, second_folder=None):
        """Start on the project with this file in front, and wait until the extension is active."""
        self.configure(settings or {})
        url = await self._serve(trusted)
        playwright = await self._cleanup.enter_async_context(async_playwright())
        browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"))
        self._cleanup.push_async_callback(browser.close)
        self.page = await browser.new_page(viewport={"width": 1280, "height": 800}, reduced_motion="reduce")
        self.page.set_default_timeout(PATIENCE * 1000)
        place = f"folder={self.project.root}"
        if second_folder:
            folders = [{"path": str(folder)} for folder in (self.project.root, second_folder)]
            place = f"workspace={self.project.write('~/both.code-workspace', json.dumps({'folders': folders}))}"
        await self.page.goto(f"{url}?{place}", timeout=START_SECONDS * 1000)
        await self.status.wait_for(timeout=START_SECONDS * 1000)
        await self.open_file(name)

    async def reload(self):
        async with self.page.expect_navigation(timeout=START_SECONDS * 1000):
            await self.command("Developer: Reload Window")
        await self.status.wait_for(timeout=START_SECONDS * 1000)

    def configure(self, settings):
        self._settings |= settings
        for scope in ("User", "Machine"):
            self.project.write(f"~/data/{scope}/settings.json", json.dumps(self._settings))

    @property
    def status(self):
        return self.page.locator(".statusbar-item", has_text="acp-server")

    @property
    def chat(self):
        return self.page.frame_locator("iframe.webview.ready").frame_locator("#active-frame")

    @property
    def prompt_box(self):
        return self.chat.get_by_label("Prompt", exact=True)

    @property
    def proposal(self):
        return self.page.locator(".monaco-editor[data-uri^='acp-server-proposal']")

    @property
    def discovery_file(self):
        [path] = self.project.scratch.glob("tmp/gemini-ide-*/gemini-ide-server-*.json")
        return path

    def button(self, name):
        return self.chat.get_by_role("button", name=name, exact=True)

    def editor(self, name):
        return self.page.locator(f".monaco-editor[data-uri^='vscode-remote'][data-uri$='/{name}']")

    async def press(self, *keys):
        for key in keys:
            await self.page.keyboard.press(key)

    async def answer(self, button=None):
        """Click a question's button, by default "Allow once". It ignores a click that had to scroll it into view."""
        button = button or self.chat.locator(".asking .primary")
        await expect(button).to_be_enabled()
        await button.scroll_into_view_if_needed()
        await button.evaluate("() => new Promise(done => setTimeout(done, 150))")  # after the page's next look at it
        await expect(button).to_be_enabled()
        await button.click()

    async def press_until(self, key, has_worked):
        """Press a key that answers a question, and again if the editor says that it came too soon."""
        refusal = self.page.locator(".statusbar-item", has_text="had only just appeared")
        async with asyncio.timeout(PATIENCE):
            while not await has_worked():
                await expect(refusal).to_have_count(0)
                await asyncio.sleep(QUIET_SECONDS)
                await self.press(key)
                while not await has_worked() and not await refusal.count():
                    await asyncio.sleep(0.05)

    async def answer_by_key(self, key):
        """Answer the proposal that is open."""
        uri = await self.proposal.get_attribute("data-uri")
        proposal = self.page.locator(f".monaco-editor[data-uri='{uri}']")

        async def is_closed():
            return not await proposal.count()

        await self.press_until(key, is_closed)

    async def type(self, text):
        await self.page.keyboard.type(text)

    async def type_at_end(self, editor, text):
        await editor.click()
        await self.press("Control+End")
        await self.type(text)

    async def pick(self, text):
        """Choose from the list that is open at the top of the window."""
        await self.page.locator(".quick-input-list .monaco-list-row", has_text=text).first.click()

    async def command(self, title):
        await self._quick_open(f">{title}")
        await self.pick(title)

    async def open_file(self, name):
        await self._quick_open(name)
        await self.pick(name)
        await self.editor(name).wait_for()

    async def open_chat(self):
        await self.status.click()
        await self.prompt_box.wait_for()
        await expect(self.chat.get_by_text("Starting…")).to_be_hidden()

    async def widen_chat(self):
        side_bar = await self.page.locator(".part.sidebar").bounding_box()
        await self.page.mouse.move(side_bar["x"] + side_bar["width"], 400)
        await self.page.mouse.down()
        await self.page.mouse.move(500, 400)
        await self.page.mouse.up()
        await self.page.mouse.move(250, 600)

    async def prompt(self, text):
        await self.prompt_box.fill(text)
        await expect(self.button("Send")).to_be_enabled()
        await self.prompt_box.press("Enter")

    async def paste_image(self):
        await self.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
        await self.prompt_box.click()
        await self.page.evaluate(COPY_AN_IMAGE)
        await self.press("Control+v")

    async def until_said(self, text):
        await expect(self.chat.get_by_role("log")).to_contain_text(text)

    async def run_in_terminal(self, line):
        await self.command("Terminal: Create New Terminal")
        terminal = self.page.locator(".terminal-wrapper.active .xterm-rows")
        await expect(terminal).to_contain_text(re.compile(r"[$#]"))
        await self.type(f"{line}\n")
        return terminal

    async def close(self):
        await self._cleanup.aclose()

    async def _quick_open(self, text):
        await self.page.locator(".command-center-quick-pick").click()
        await self.page.locator(".quick-input-box input").fill(text)

    async def _serve(self, trusted):
        home = self.project.home
        command = [*CODE_SERVER, "--user-data-dir", home / "data", "--extensions-dir", self.extensions]
        command += ["--disable-telemetry", "--disable-update-check"]
        self.project.env |= {"EXTENSIONS_GALLERY": "{}", "SHELL": "/bin/bash"}
        (home / ".local/bin").mkdir(parents=True, exist_ok=True)  # VS Code takes its PATH from a login shell
        (home / ".local/bin/acp-server").symlink_to(self.project.command[0])
        if not any(self.extensions.glob("acp-server.*")):
            installed = await self.project.run(*command, "--install-extension", VSIX)
            assert installed.returncode == 0, installed.stderr
        command += ["--auth", "none", "--bind-addr", "127.0.0.1:0", *(["--disable-workspace-trust"] * trusted)]
        log = home / "code-server.log"
        with log.open("wb") as output:
            server = await self.project.start(*command, stdout=output, stderr=subprocess.STDOUT)
        self._cleanup.push_async_callback(server.wait)
        self._cleanup.callback(kill_group, server)
        return (await until(lambda: re.search(r"listening on (http://\S+/)", log.read_text())))[1]
