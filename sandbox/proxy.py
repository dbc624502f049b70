"""The user's proxy, which runs outside the sandbox and is the only way out of a proxied one."""

import os
import socket
import subprocess
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import urlsplit

from sandbox.spec import PROXY_COMMAND, SandboxError

START_SECONDS = 15.0
_DEFAULT_URL = "http://localhost:8877"
_VARIABLES = ("HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy")
# The shell ends its whole group when its stdin closes, which it does however this process ends, or if the proxy fails.
_KEEPER = '{ (eval "$GEMINI_SANDBOX_PROXY_COMMAND") </dev/null || kill 0; } & read -r _; kill 0'


@dataclass(frozen=True)
class Proxy:
    url: str = field(repr=False)  # it may hold a password
    host: str
    port: int

    @classmethod
    def configured(cls, settings: Mapping[str, str]) -> Self:
        name = next((name for name in _VARIABLES if settings.get(name)), _VARIABLES[0])
        url = settings.get(name) or _DEFAULT_URL
        try:
            parts = urlsplit(url if "://" in url else f"http://{url}")
            if parts.hostname in ("localhost", "127.0.0.1", "::1") and parts.port:
                return cls(url, parts.hostname, parts.port)
        except ValueError:
            pass
        raise SandboxError(f"The sandbox's proxy must be on this machine; set {name} like {_DEFAULT_URL}.")

    @property
    def variables(self) -> dict[str, str]:
        return dict.fromkeys(_VARIABLES, self.url)

    def ensure_running(self, env: Mapping[str, str]) -> None:
        """Start the proxy command, unless something already listens. It ends with this process."""
        if self._listens():
            return
        if not env.get(PROXY_COMMAND):
            raise SandboxError(f"No proxy listens on port {self.port}. Start one, or set {PROXY_COMMAND}.")
        watched, held = os.pipe()
        quiet = subprocess.DEVNULL
        keeper = subprocess.Popen(
            ["/bin/sh", "-c", _KEEPER], env=env, stdin=watched, stdout=quiet, start_new_session=True
        )
        os.close(watched)
        deadline = time.monotonic() + START_SECONDS
        while not self._listens():
            if (failed := keeper.poll() is not None) or time.monotonic() > deadline:
                os.close(held)
                outcome = "failed" if failed else f"ran for {START_SECONDS:.0f} s"
                raise SandboxError(f"{PROXY_COMMAND} {outcome} without listening on port {self.port}. Try it by hand.")
            time.sleep(0.02)

    def _listens(self) -> bool:
        try:
            socket.create_connection((self.host, self.port), timeout=1).close()
        except OSError:
            return False
        return True
