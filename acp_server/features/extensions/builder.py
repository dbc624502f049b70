"""Installed extensions. They are read before `Parts` is made, since most other parts start from them."""

from anyio.abc import TaskGroup

from acp_server.config.secrets import Redactor
from acp_server.extensions.installed.plugin import InstalledExtensions
from acp_server.extensions.installed.roster import Roster


async def extensions_plugin(roster: Roster, redactor: Redactor, tasks: TaskGroup) -> InstalledExtensions:
    plugin = InstalledExtensions(roster, redactor)
    await plugin.reload()
    plugin.follow(tasks)
    return plugin
