"""Driving a real Neovim, with no screen, through its socket."""

import json

from tests.editors.companion_peer import discovery_files
from tests.editors.zed import EDITORS
from tests.support.project import kill_group
from tests.support.requirements import unavailable
from tests.support.waiting import until

NVIM = EDITORS / "nvim/bin/nvim"


class Neovim:
    def __init__(self, project):
        if not NVIM.exists():
            unavailable("nvim", f"Neovim is not at {NVIM}; CONTRIBUTING.md says how to install it")
        self._project, self._address = project, project.scratch / "nvim.socket"
        self._process = None

    async def open(self, *names, with_bridge=True):
        self._process = await self._project.start(NVIM, "--headless", "-n", "--listen", self._address, *names)
        await until(lambda: discovery_files(self._project) if with_bridge else self._address.exists())

    async def keys(self, keys):
        await self._project.run(NVIM, "--server", self._address, "--remote-send", keys)

    async def value(self, expression):
        answer = await self._project.run(NVIM, "--server", self._address, "--remote-expr", f"json_encode({expression})")
        assert answer.returncode == 0, answer.stderr
        return json.loads(answer.stdout)

    async def close(self):
        if self._process:
            kill_group(self._process)
            await self._process.wait()
