"""Driving a real Zed by its keyboard, on a virtual display.

Zed cannot be asked what it shows, so the agent runs between two `tee`s, and the driver waits on what passes there.
"""

import asyncio
import json
import os
import shlex
import subprocess
from pathlib import Path

from acp_server import NAME
from tests.support import requires
from tests.support.project import kill_group
from tests.support.requirements import unavailable
from tests.support.transcript import Transcript
from tests.support.waiting import PATIENCE, until

EDITORS = Path(os.environ.get("ACP_TESTS_EDITORS", Path.home() / ".cache/acp-editors"))
PROGRAM = EDITORS / "zed/lib/zed/zed-editor"
SETTINGS = {
    "auto_update": False,
    "telemetry": {"diagnostics": False, "metrics": False},
    "auto_install_extensions": {"html": False},
    "enable_language_server": False,
    "edit_predictions": {"provider": "none"},
    "session": {"trust_all_worktrees": True},
    # Keys must type just what they say, and a window at rest must not change.
    "use_autoclose": False,
    "show_completions_on_input": False,
    "format_on_save": "off",
    "cursor_blink": False,
}
KEYS = {
    "f6": ["agent::NewExternalAgentThread", {"agent": {"custom": {"name": NAME}}}],
    "f7": ["workspace::ActivatePane", 0],
    "f9": "agent::RejectOnce",
    "f10": "agent::ToggleFocus",
    "f12": "agent::AllowOnce",
}


class Zed(Transcript):
    def __init__(self, project):
        requires("Xvfb", "openbox", "xdotool", "import")
        if not PROGRAM.exists():
            unavailable("zed", f"Zed is not at {PROGRAM}; CONTRIBUTING.md says how to install it")
        self.project = project
        self.display = None
        self._processes = []
        self._settings = {}
        self._to_agent = project.write("~/to-agent.jsonl", "")
        self._from_agent = project.write("~/from-agent.jsonl", "")

    @property
    def frames(self):
        """What the agent has sent to Zed."""
        return _frames_in(self._from_agent)

    @property
    def sent(self):
        """What Zed has sent to the agent."""
        return _frames_in(self._to_agent)

    @property
    def sessions(self):
        return self._results("sessionId")

    @property
    def stop_reasons(self):
        return self._results("stopReason")

    async def open(self, name, *flags, size=(1280, 800), settings=None):
        """Start Zed on the project with this file in front. `flags` are the agent's."""
        self._configure(flags, settings or {})
        screen = "{}x{}x24".format(*size)
        xvfb = await self._start("Xvfb", "-displayfd", "1", "-screen", "0", screen, stdout=subprocess.PIPE)
        self.display = f":{int(await asyncio.wait_for(xvfb.stdout.readline(), PATIENCE))}"
        await self._start("openbox")
        await self._start(PROGRAM, self.project.root, self.project.path(name))
        await self._run("xdotool", "search", "--sync", "--onlyvisible", "--name", Path(name).name)
        await self.until_still()
        await self.press("F11")  # full screen
        await self.until_still()

    def configure(self, settings):
        self._settings |= settings
        self.project.write("~/.config/zed/settings.json", json.dumps(self._settings))

    async def press(self, *keys):
        await self._run("xdotool", "key", *keys)

    async def type(self, text):
        await self._run("xdotool", "type", "--delay", "30", "--", text)

    async def click(self, x, y):
        await self._run("xdotool", "mousemove", x, y, "click", 1)

    async def hover(self, x, y):
        await self._run("xdotool", "mousemove", x, y)
        await self.until_still()

    async def focus_buffer(self):
        await self.press("F7")

    async def open_file(self, name):
        """As Zed's command line does: the file finder takes keys only after a pause that nothing marks."""
        await self._run(EDITORS / "zed/bin/zed", "--zed", PROGRAM, self.project.path(name))
        await self._run("xdotool", "search", "--sync", "--onlyvisible", "--name", Path(name).name)

    async def new_thread(self):
        """Wait until the agent has opened a session, or refused to."""
        await self.press("F6")
        await until(lambda: self.sessions or any("error" in frame for frame in self.frames))
        await self.until_still()

    async def prompt(self, text):
        """Type into the agent panel, which must have the focus, and send."""
        await self.type(text)
        await self.press("Return")

    async def until_dialog(self):
        """Wait for a dialog that is still unanswered, and return its request."""

        def unanswered():
            answered = {frame.get("id") for frame in self.sent if "method" not in frame}
            asks = (frame for frame in self.frames if frame.get("method") == "session/request_permission")
            return next((ask["params"] for ask in asks if ask["id"] not in answered), None)

        return await until(unanswered)

    async def allow(self, *, from_buffer=False):
        await self._answer("F12", from_buffer)

    async def reject(self):
        await self._answer("F9", from_buffer=False)

    async def until_turn_ends(self):
        return (await until(lambda: self.stop_reasons))[-1]

    async def until_still(self, area="9999x9999+0+0"):
        """Wait until the window is drawn and has stopped changing. `area` can leave out a spinner."""
        capture, pictures = ["import", "-silent", "-window", "root", "-crop", area, "-depth", "8", "gray:-"], []
        async with asyncio.timeout(PATIENCE):
            while len(pictures) < 3 or len(set(pictures[-3:])) > 1 or len(set(pictures[-1])) < 100:
                pictures.append(await self._run(*capture))
                await asyncio.sleep(0.3)

    async def screenshot(self, path):
        await self._run("import", "-silent", "-window", "root", "-strip", "-depth", "8", path)

    async def close(self):
        zed_first = self._processes[::-1]
        for process in zed_first[:-1]:
            kill_group(process)
        if zed_first and zed_first[-1].returncode is None:
            zed_first[-1].terminate()  # so that Xvfb removes its socket
        await asyncio.gather(*(process.wait() for process in zed_first))

    @property
    def _choices(self):
        return [frame for frame in self.sent if "outcome" in (frame.get("result") or {})]

    async def _answer(self, key, from_buffer):
        """Answer the open dialog. Nothing says when Zed has drawn it, so the key is pressed until it takes."""
        await self.until_dialog()
        before = len(self._choices)
        if from_buffer:
            await self.press("F10")
        async with asyncio.timeout(PATIENCE):
            while len(self._choices) == before:
                await self.press(key)
                await asyncio.sleep(1)

    def _results(self, key):
        return [frame["result"][key] for frame in self.frames if key in (frame.get("result") or {})]

    def _configure(self, flags, settings):
        entry = settings.get("agent_servers", {}).get(NAME)
        command = [entry["command"], *entry["args"]] if entry else [*self.project.command, "--acp"]
        stages = [["tee", self._to_agent], [*command, *flags], ["tee", self._from_agent]]
        pipeline = " | ".join(shlex.join(map(str, stage)) for stage in stages)
        agent = {"type": "custom", "command": "/bin/sh", "args": ["-c", pipeline], "env": self.project.env}
        self.configure(SETTINGS | settings | {"agent_servers": {NAME: agent}})
        self.project.write("~/.config/zed/keymap.json", json.dumps([{"bindings": KEYS}]))

    @property
    def _env(self):
        drivers = EDITORS.glob("mesa/share/vulkan/icd.d/lvp_icd*.json")  # draws without a GPU
        return self.project.env | {
            "DISPLAY": self.display or "",
            "SHELL": "/bin/sh",
            "XDG_RUNTIME_DIR": str(self.project.scratch),
            "XKB_CONFIG_ROOT": "/usr/share/X11/xkb",
            "VK_ICD_FILENAMES": os.pathsep.join(map(str, drivers)),
            "ZED_ALLOW_EMULATED_GPU": "1",
            "ZED_ALLOW_ROOT": "true",
        }

    async def _start(self, *command, stdout=subprocess.DEVNULL):
        streams = {"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": subprocess.DEVNULL}
        self._processes.append(await self.project.start(*command, env=self._env, **streams))
        return self._processes[-1]

    async def _run(self, *command):
        process = await self.project.start(*map(str, command), env=self._env)
        try:
            output, errors = await asyncio.wait_for(process.communicate(), PATIENCE)
        finally:
            kill_group(process)
        assert process.returncode == 0, errors.decode()
        return output


def _frames_in(path):
    *whole_lines, _ = path.read_bytes().split(b"\n")
    return [json.loads(line) for line in whole_lines]
