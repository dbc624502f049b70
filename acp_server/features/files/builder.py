"""Offers every tool that a module of this folder defines, and then the front end's own."""

from acp_server.agent.agent import Agent
from acp_server.agent.plugin import Plugin, Toolbox
from acp_server.agent.services import Services
from acp_server.agent.tool import tools_in

TOOLS = tools_in(__package__)


def build(services: Services) -> list[Plugin]:
    own = services.request.tools
    taken = {tool.name for tool in own}  # a program may well have a `move_file` or a `delete_file`
    ours = [tool for tool in TOOLS if not (tool.kind.moves and tool.name in taken)]
    return [ChangeNotices(), Toolbox([*ours, *own])]


class ChangeNotices(Plugin):
    """Tells the model when someone else has changed a file that it has seen."""

    async def before_step(self, agent: Agent) -> None:
        # Asking the editor about each file is affordable once a turn; later steps rely on the disk's watcher.
        if (notice := await agent.view.news.changes(agent.turn.steps == 0)).text:
            agent.remind(notice.text, notice.seen)
