"""Offers every tool that a module of this folder defines, and then the front end's own."""

from acp_server.agent.plugin import Plugin, Toolbox
from acp_server.agent.services import Services
from acp_server.agent.tool import tools_in
from acp_server.features.files.change_notices import ChangeNotices

TOOLS = tools_in(__package__)


def build(services: Services) -> list[Plugin]:
    own = services.request.tools
    taken = {tool.name for tool in own}  # a program may well have a `move_file` or a `delete_file`
    ours = [tool for tool in TOOLS if not (tool.kind.moves and tool.name in taken)]
    return [ChangeNotices(), Toolbox([*ours, *own])]
