"""The sandboxed mode's check that a sandbox works."""

from collections.abc import Awaitable, Callable

from acp_server.agent.services import Services
from acp_server.app.settings import sandbox_wish
from acp_server.features.shell.sandboxed_mode import SandboxedMode
from sandbox import Backend


def sandboxed_mode_plugin(parts: Services, backend: Callable[[], Awaitable[Backend | None]]) -> SandboxedMode:
    plugin = SandboxedMode(parts.controls, parts.opening.user, backend)
    # One that is named may be a container, which is too dear to start for a picker.
    if parts.options.serves == "editor" and sandbox_wish(parts.configuration, parts.options.sandbox) is None:
        parts.tasks.start_soon(plugin.check_soon)
    return plugin
