"""A session's way to its language servers, which it shares with the other sessions of its host."""

import contextlib
import functools
import importlib
from collections.abc import AsyncIterator
from pathlib import Path
from typing import TYPE_CHECKING

import anyio.to_thread

from acp_server.agent.turn import State
from acp_server.base.threads import in_thread
from acp_server.base.told import Told
from acp_server.config.configuration import Configuration
from acp_server.config.sandbox_wish import sandbox_wish
from acp_server.features.code.servers.errors import ServerError
from acp_server.features.code.servers.table import Installed, installed_for, server_specs
from acp_server.workspace.workspace import Workspace

if TYPE_CHECKING:  # these import pygls, which only a session that has a server pays for
    from acp_server.features.code.servers.asking import Asking, Texts
    from acp_server.features.code.servers.server import Server


class _Pool(list["Server"]):
    """The servers of all sessions."""


class LanguageServers:
    def __init__(self, configuration: Configuration, shared: State, sandbox_flag: str | bool | None = None) -> None:
        self._configuration, self._pool, self._sandbox_flag = configuration, shared[_Pool], sandbox_flag
        self._found: dict[tuple[Path, str], list[Installed]] = {}  # by folder and file ending
        self._told = Told()
        self._waiting_for_trust = ""  # a server's name
        configuration.on_change(self._found.clear)

    @contextlib.asynccontextmanager
    async def asking(self, workspace: Workspace, path: Path, texts: "Texts | None" = None) -> AsyncIterator["Asking"]:
        """The server for this file, which is open in it, with `texts` laid over the disk and the unsaved text.

        Nobody else can ask it during the block. Raises `ServerError`, also if there is no server.
        """
        if not (server := await self.server_for(workspace, path)):
            why = "is installed" if self._configuration.trusted else "may run in a folder that is not trusted"
            raise ServerError(f"No working language server for {workspace.display(path)} {why}.")
        from acp_server.features.code.servers.asking import Asking

        async with server.borrowed() as running:
            asking = Asking(server.installed, running, workspace)
            asking.lay(texts or {})
            await asking.open_unsaved()
            await asking.open([path])
            yield asking

    async def server_for(self, workspace: Workspace, path: Path) -> "Server | None":
        """The best that has not been given up, if the folder is trusted. This starts nothing."""
        if not (root := workspace.root_of(path)):
            return None
        if (key := (path.parent, path.suffix.lower())) not in self._found:
            entries = self._configuration.settings.acp_server.language_servers
            self._found[key] = await anyio.to_thread.run_sync(lambda: installed_for(path, root, server_specs(entries)))
        if not (found := self._found.get(key)):
            return None
        if not self._configuration.trusted:
            self._waiting_for_trust = found[0].spec.name
            await self.leave()  # trust can be taken back
            return None
        for module in ("asking", "launch"):
            await in_thread(importlib.import_module, f"{__package__}.{module}")
        return next((server for server in map(self._shared, found) if not server.is_given_up), None)

    async def warm_up(self, workspace: Workspace, path: Path) -> bool:
        """Start the file's server and have it load the project, unless it runs already. False if there is none."""
        if (server := await self.server_for(workspace, path)) and not server.is_running:
            with contextlib.suppress(ServerError):  # `news` tells of it
                async with self.asking(workspace, path) as asking:
                    await asking.errors([path])
        return server is not None

    def news(self) -> list[str]:
        """What the user has yet to hear of servers that failed, or may not run."""
        problems = [
            f"{server.failure} Edits are not checked by it{'' if server.is_given_up else ' until it has restarted'}."
            for server in self._pool
            if server.failure and self in server.users
        ]
        if self._waiting_for_trust and not self._configuration.snapshot.trust.source:
            problems.append(
                f"{self._waiting_for_trust} could check each edit before it lands, but runs only in a trusted folder. "
                "`/permissions trust` trusts this one."
            )
        return [problem for problem in problems if self._told.is_new(problem)]

    async def leave(self) -> None:
        """End the servers that no other session uses."""
        for server in self._pool:
            server.users.discard(self)
        unused = [server for server in self._pool if not server.users]
        self._pool[:] = [server for server in self._pool if server.users]
        for server in unused:
            await server.close()

    def _shared(self, installed: Installed) -> "Server":
        from acp_server.features.code.servers.launch import command_line
        from acp_server.features.code.servers.server import Server

        if not (server := next((each for each in self._pool if each.installed == installed), None)):
            variables = self._configuration.settings.variable_filter()
            is_off = sandbox_wish(self._configuration, self._sandbox_flag) is False
            server = Server(installed, functools.partial(command_line, installed, variables, may_run_unconfined=is_off))
            self._pool.append(server)
        server.users.add(self)
        return server
