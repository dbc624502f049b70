"""The real server in the mode `draft`, in a small repository, on each kind of stage."""

import subprocess

import pytest

from tests.support.editor import ZED
from tests.support.gemini import say, shell
from tests.support.requirements import requires
from tests.support.stages import STAGES, set_stage
from tests.workday.state import state_of

FILES = {
    ".gitignore": "out/\nnode_modules/\n.venv/\n*.log\n",
    "app.py": "a = 1\nb = 2\nc = 3\nd = 4\ne = 5\n",
    "src/lib.txt": "lib\n",
    "src/deep/more.txt": "more\n",
}


class Bench:
    def __init__(self, project, model, launch, stage):
        self.project, self.model, self.launch, self.stage = project, model, launch, stage

    def by_hand(self, line, folder=None):
        folder, env = folder or self.project.root, self.project.env
        return subprocess.run(["bash", "-c", line], cwd=folder, env=env, capture_output=True, text=True).stdout

    async def open(self, *flags):
        self.editor = await self.launch(ZED, "--approval-mode", "draft", *flags)
        return self.editor

    async def does(self, *calls):
        """What the model is told of the last call."""
        self.model.will(*calls, say("Done."))
        await self.editor.prompt("Go on.")
        return self.model.result

    async def run(self, line, **args):
        return await self.does(shell(line, **args))

    def state(self):
        return state_of({".": self.project.root}, ())


@pytest.fixture(params=STAGES)
def bench(request, project, model, launch):
    requires("git")
    set_stage(project, request.param)
    for name, text in FILES.items():
        project.write(name, text)
    project.write("~/.gitconfig", "[user]\nname = Test\nemail = test@example.test\n")
    bench = Bench(project, model, launch, request.param)
    bench.by_hand("git init -q && git add -A && git commit -qm First")
    return bench
