"""The editor's companion."""

import os

from acp_server import VERSION
from acp_server.agent.events import Notice
from acp_server.agent.plugin import Plugin
from acp_server.agent.services import Services
from acp_server.features.ide.buffers import CompanionBuffers
from acp_server.features.ide.plugin import Ide
from ide_companion.link import Link


def companion_plugin(parts: Services) -> Plugin:
    opening, configuration = parts.opening, parts.configuration
    link = Link(opening.root, os.environ, VERSION)  # not `parts.env`: a project's .env must not name a companion
    link.on_loss = lambda reason: opening.user.emit(Notice(f"Lost the editor's companion: {reason}. See `/ide`."))
    link.allow(configuration.settings.ide.enabled)
    configuration.on_change(lambda: link.allow(configuration.settings.ide.enabled))
    parts.workspace.companion = buffers = CompanionBuffers(link, opening.client)
    parts.tasks.start_soon(link.run)
    return Ide(link, buffers, opening.client)
