"""A scratch workspace and home, and an environment that keeps a process away from the real ones."""

import asyncio
import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from acp_server.models.built_in import built_in_providers
from tests.support.waiting import PATIENCE

SERVER = Path(sysconfig.get_path("scripts")) / "acp-server"
API_KEY = "AIza-made-up-for-the-tests"
ON_WINDOWS = sys.platform == "win32"
MODEL = "gemini-3.8-flash"
ADDRESSES = [provider.address_variable for provider in built_in_providers().values()]


def without_access(*environments):
    """As for a user who has not signed in. An address is access by itself, so only those set by the test stay."""
    for variables in environments:
        unset = [name for name in ADDRESSES if variables.get(name) == variables["HTTPS_PROXY"]]
        for name in ("GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL", *unset):
            variables.pop(name, None)


class Project:
    def __init__(self, api_url):
        # A sandbox may treat /tmp specially.
        self.scratch = Path(tempfile.mkdtemp(prefix="acp-test-", dir=None if ON_WINDOWS else "/var/tmp")).resolve()
        self.root = self.scratch / "project"
        self.home = self.scratch / "home"
        self.system = self.scratch / "system"
        for folder in (self.root, self.home, self.system, self.scratch / "tmp"):
            folder.mkdir()

        # Bound but not listening: it refuses connections, and nothing else can take the port.
        self._closed_port = socket.socket()
        self._closed_port.bind(("127.0.0.1", 0))
        nowhere = f"127.0.0.1:{self._closed_port.getsockname()[1]}"

        self.command = [str(SERVER)]
        self.env = {
            "PATH": os.pathsep.join([str(SERVER.parent), os.environ["PATH"]]),
            "LANG": "C.UTF-8",
            "HOME": str(self.home),
            "TMPDIR": str(self.scratch / "tmp"),
            "PYTHON_KEYRING_BACKEND": "keyring.backends.null.Keyring",
            "GEMINI_API_KEY": API_KEY,
            "GEMINI_MODEL": MODEL,
            "GOOGLE_GEMINI_BASE_URL": api_url,
            "GOOGLE_VERTEX_BASE_URL": api_url,
            **dict.fromkeys(ADDRESSES, f"http://{nowhere}"),
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "ACP_SERVER_LANGUAGE_SERVERS": "none",  # whatever this machine has; see `language_servers.provide`
            "GEMINI_CLI_SYSTEM_SETTINGS_PATH": str(self.system / "settings.json"),
            "GEMINI_CLI_SYSTEM_DEFAULTS_PATH": str(self.system / "system-defaults.json"),
            # google-auth pings one of these and queries the other.
            "GCE_METADATA_IP": nowhere,
            "GCE_METADATA_HOST": nowhere,
            # A test that unsets a base URL must still not reach the real service.
            "HTTPS_PROXY": f"http://{nowhere}",
            "NO_PROXY": "127.0.0.1,localhost",
        }
        if ON_WINDOWS:
            self.command = [shutil.which(SERVER.name, path=SERVER.parent) or sys.executable]
            self.command += ["-m", "acp_server"] if self.command == [sys.executable] else []
            self.env |= self._for_windows()

    def _for_windows(self):
        needed = ("SYSTEMROOT", "COMSPEC", "PATHEXT", "PYTHONPATH", "WINE")
        folders = {"APPDATA": self.home / "AppData/Roaming", "LOCALAPPDATA": self.home / "AppData/Local"}
        folders |= {"USERPROFILE": self.home, "TEMP": self.scratch / "tmp", "TMP": self.scratch / "tmp"}
        # platformdirs would ask the system.
        folders["WIN_PD_OVERRIDE_APPDATA"] = folders["APPDATA"]
        folders["WIN_PD_OVERRIDE_LOCAL_APPDATA"] = folders["LOCALAPPDATA"]
        return {
            **{name: value for name, value in os.environ.items() if name.startswith(needed)},
            **{name: str(folder) for name, folder in folders.items()},
            "POWERSHELL_TELEMETRY_OPTOUT": "1",
            "POWERSHELL_UPDATECHECK": "Off",
        }

    def path(self, name):
        """`~/x` is in the scratch home; any other relative name is in the workspace."""
        name = str(name)
        return self.home / name[2:] if name.startswith("~/") else self.root / name

    def write(self, name, content):
        path = self.path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    async def start(self, *command, **options):
        """Start a program in the workspace, on pipes, as the leader of its own process group."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        options = {"cwd": self.root, "env": self.env, "start_new_session": True, **pipes, **options}
        return await asyncio.create_subprocess_exec(*command, **options)

    async def run(self, *command, stdin=""):
        process = await self.start(*command)
        try:
            output = process.communicate(stdin.encode() if isinstance(stdin, str) else stdin)
            stdout, stderr = await asyncio.wait_for(output, PATIENCE)
        finally:
            kill_group(process)
            await process.wait()
        return subprocess.CompletedProcess(command, process.returncode, stdout.decode(), stderr.decode())

    def remove(self):
        self._closed_port.close()
        shutil.rmtree(self.scratch, ignore_errors=True)


def kill_group(process):
    # Once the leader has been reaped, its id may be someone else's.
    if process.returncode is None:
        with contextlib.suppress(ProcessLookupError):
            process.kill() if ON_WINDOWS else os.killpg(process.pid, signal.SIGKILL)
