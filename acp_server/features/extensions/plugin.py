"""Keeps a session's extensions in step with the disk, names their problems, and answers `/extensions`."""

from collections.abc import Sequence

import anyio
from anyio.abc import TaskGroup

from acp_server import NAME
from acp_server.agent.agent import Agent
from acp_server.agent.observations import ExtensionSwitched
from acp_server.agent.plugin import Command, CommandError, Plugin
from acp_server.agent.services import Services
from acp_server.base.markdown import code, inert, table
from acp_server.base.redaction import Redactor
from acp_server.base.told import Told
from acp_server.features.extensions.active import ActiveExtensions
from acp_server.features.extensions.layout import installed_folders

_HINT = "[enable|disable NAME [--scope user|workspace]]"


class InstalledExtensions(Plugin):
    def __init__(self, active_extensions: ActiveExtensions, redactor: Redactor) -> None:
        self._active_extensions, self._redactor = active_extensions, redactor
        self._reading = anyio.Lock(fast_acquire=True)
        self._told = Told()

    def follow(self, tasks: TaskGroup) -> None:
        def reload_soon() -> None:
            tasks.start_soon(self.reload)

        self._active_extensions.configuration.watch(self._active_extensions.paths, reload_soon)
        self._active_extensions.configuration.on_change(reload_soon)

    async def reload(self) -> None:
        active_extensions = self._active_extensions
        if not active_extensions.entries and not installed_folders():
            return
        async with self._reading:
            has_changed = await active_extensions.reload()
        if has_changed:
            self._redactor.learn(*(secret for entry in active_extensions.entries for secret in entry.secrets))
            active_extensions.configuration.announce()
            active_extensions.configuration.refresh()  # what others watch depends on the extensions

    def commands(self) -> Sequence[Command]:
        return [Command("extensions", "List the extensions, or switch one on or off", self._run, _HINT)]

    async def before_prompt(self, agent: Agent) -> None:
        await self.reload()
        for problem in self._told.new_among(self._active_extensions.problems()):
            agent.notice(problem)

    async def _run(self, agent: Agent, rest: str) -> str:
        match rest.lower().replace("=", " ").split():
            case [] | ["list"]:
                return await anyio.to_thread.run_sync(self._listing)
            case ["enable" | "disable" as verb, name]:
                return await self._switch(agent, name, "user", on=verb == "enable")
            case ["enable" | "disable" as verb, name, "--scope", "user" | "workspace" as scope]:
                return await self._switch(agent, name, scope, on=verb == "enable")
        raise CommandError(f"Use /extensions {_HINT}. To install, update or configure one, run `{NAME} extensions`.")

    async def _switch(self, agent: Agent, wanted: str, scope: str, *, on: bool) -> str:
        from acp_server.features.extensions.catalog import find
        from acp_server.features.extensions.enablement import switch

        folder = self._active_extensions.configuration.project if scope == "workspace" else None
        name = (await anyio.to_thread.run_sync(find, wanted)).name
        await anyio.to_thread.run_sync(lambda: switch(name, folder, on=on))
        agent.report(ExtensionSwitched(name, scope, on))
        await self.reload()
        done = f"{code(name)} is switched {'on' if on else 'off'} {'in this workspace' if folder else 'everywhere'}."
        return f"{done}\n\n{await anyio.to_thread.run_sync(self._listing)}"

    def _listing(self) -> str:
        entries = self._active_extensions.entries
        if not entries:
            return f"No extension is installed. To add one, run `{NAME} extensions install SOURCE`."
        from acp_server.features.extensions.describing import source_of, tally

        rows = [[code(e.name), code(e.version), e.state, tally(e), code(source_of(e))] for e in entries]
        notes = [inert(f"{entry.name}: {note}") for entry in entries for note in (*entry.problems, *entry.remarks)]
        if self._active_extensions.chosen:
            notes.append("In this session, `--extensions` decides which are on.")
        return "\n\n".join([table(["Extension", "Version", "State", "Adds", "From"], rows), *notes])


def build(services: Services) -> list[Plugin]:
    """Start the plug-in, which was made earlier for its rules."""
    plugin = services.find(InstalledExtensions)
    plugin.follow(services.tasks)
    return [plugin]
