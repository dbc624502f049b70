"""Installed extensions. They are read before `Parts` is made, since most other parts start from them."""

from anyio.abc import TaskGroup

from acp_server.base.redaction import Redactor
from acp_server.features.extensions.active import ActiveExtensions
from acp_server.features.extensions.plugin import InstalledExtensions


async def extensions_plugin(
    active_extensions: ActiveExtensions, redactor: Redactor, tasks: TaskGroup
) -> InstalledExtensions:
    plugin = InstalledExtensions(active_extensions, redactor)
    await plugin.reload()
    plugin.follow(tasks)
    return plugin
