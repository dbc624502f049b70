import asyncio
import subprocess

import pytest

from acp_server.agent.tool import Invocation, Result, Tool
from acp_server.base.display import Kind
from acp_server.features.files.delete import DELETE_FILE
from acp_server.features.files.move import MOVE_FILE
from acp_server.features.files.pairing import ChangeNotices
from acp_server.features.rewind.plugin import Rewind
from tests.support.desk import Desk
from tests.support.gemini import call, say
from tests.support.inprocess import FILE_TOOLS, Chat
from tests.support.manners import ZED


class Act(Invocation):
    """Stands where a shell command would, and changes the disk by a function."""

    title = "Act"

    def __init__(self, line, action, workspace):
        self._line, self._action, self._workspace = line, action, workspace

    async def run(self, context):
        async with self._workspace.command(self._line, self._workspace.root, [self._workspace.root]):
            if waiting := self._action():
                await waiting
        return Result("Done.")


class Story(Chat):
    def __init__(self, model, tmp_path, manner, commands):
        self.root, self.shadows = tmp_path / "project", tmp_path / "state" / "checkpoints"
        self.root.mkdir()
        self.model, self.desk, self._actions, self._lines = model, Desk(self.root, manner), [], []
        act = Tool("act", Kind.EXECUTE, lambda: {"name": "act", "description": "Act."}, self._act)
        self.tasks = []
        self.rewind = Rewind(
            self.shadows, lambda: commands, lambda work: self.tasks.append(asyncio.create_task(work()))
        )
        plugins = ChangeNotices(), self.rewind
        super().__init__(
            model,
            self.root,
            *plugins,
            tools=[*FILE_TOOLS, MOVE_FILE, DELETE_FILE, act],
            mode="yolo",
            files=self.desk.files,
        )

    def _act(self, args, view):
        return Act(self._lines.pop(0), self._actions.pop(0), view.workspace)

    def command(self, action, line="act"):
        self._lines.append(line)
        self._actions.append(lambda: None if not hasattr(result := action(), "__await__") else result)
        return call("act")

    def sh(self, line):
        done = subprocess.run(["bash", "-ec", line], cwd=self.root, check=True, capture_output=True, text=True)
        return done.stdout.strip()

    def shell(self, line):
        return self.command(lambda: self.sh(line), line)

    @property
    def preview(self):
        return self.user.dialogs[-1][0].blocks[0].text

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
async def story_with(model, tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    (tmp_path / "gitconfig").write_text("[user]\nname = T\nemail = t@example.com\n[init]\ndefaultBranch = main\n")
    stories = []

    def story_with(manner=ZED, commands=False):
        stories.append(Story(model, tmp_path, manner, commands))
        return stories[-1]

    yield story_with
    for story in stories:
        for task in story.tasks:
            task.cancel()
        await story.rewind.close()
        story.agent.view.workspace.close()
