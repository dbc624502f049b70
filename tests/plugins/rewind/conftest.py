import pytest

from acp_server.conversations.display import Kind
from acp_server.plugins.changes import ChangeNotices
from acp_server.plugins.rewind.plugin import Rewind
from acp_server.tools.tool import Invocation, Result, Tool
from tests.support.desk import Desk
from tests.support.gemini import call, say
from tests.support.inprocess import FILE_TOOLS, Chat
from tests.support.manners import ZED


class Act(Invocation):
    """Stands where a shell command would, and changes the disk by a function."""

    title = "Act"

    def __init__(self, action, workspace):
        self._action, self._workspace = action, workspace

    async def run(self, show):
        async with self._workspace.command("act", self._workspace.root, [self._workspace.root]):
            if waiting := self._action():
                await waiting
        return Result("Done.")


class Story(Chat):
    def __init__(self, model, tmp_path, manner, commands):
        self.root, self.shadows = tmp_path / "project", tmp_path / "state" / "checkpoints"
        self.root.mkdir()
        self.model, self.desk, self._actions = model, Desk(self.root, manner), []
        act = Tool("act", Kind.EXECUTE, lambda: {"name": "act", "description": "Act."}, self._act)
        plugins = ChangeNotices(), Rewind(self.shadows, lambda: commands)
        super().__init__(model, self.root, *plugins, tools=[*FILE_TOOLS, act], mode="yolo", files=self.desk.files)

    def _act(self, args, view):
        return Act(self._actions.pop(0), view.workspace)

    def command(self, action):
        self._actions.append(lambda: None if not hasattr(result := action(), "__await__") else result)
        return call("act")

    async def turn(self, text, *replies):
        self.model.will(*replies, say("Done."))
        await self.prompt(text)

    async def answer(self, text, choice="both"):
        """What a slash command says, given this choice on its card."""
        self.user.answer = choice
        said = len(self.user.said)
        await self.prompt(text)
        return self.user.said[said:]

    @property
    def remembered(self):
        texts = (part.get("text", "") for content in self.agent.conversation.contents for part in content["parts"])
        return [text for text in texts if text and text != "Done."]

    def on_disk(self):
        files = (path for path in self.root.rglob("*") if path.is_file())
        return {path.relative_to(self.root).as_posix(): path.read_bytes() for path in files}


@pytest.fixture
def story_with(model, tmp_path):
    stories = []

    def story_with(manner=ZED, commands=False):
        stories.append(Story(model, tmp_path, manner, commands))
        return stories[-1]

    yield story_with
    for story in stories:
        story.agent.view.workspace.close()
