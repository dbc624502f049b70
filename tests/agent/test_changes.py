"""A tool of its own that changes several files, with the rules for edits worked out from its plan."""

import dataclasses

from acp_server.agent.changes import FileChanges
from acp_server.agent.gate import run_call
from acp_server.agent.plugin import Toolbox
from acp_server.agent.tool import Params, define
from acp_server.base.display import Kind
from acp_server.workspace.changes import plan_removal, plan_renaming
from acp_server.workspace.view import View
from tests.support.a2a import chatting
from tests.support.rules import USER, rule


class TidyParams(Params):
    edit: str = "a"
    create: str = "new"
    move: str = "b"
    remove: str = "c"


class Tidy(FileChanges):
    title = "Tidy"

    def __init__(self, params, view):
        super().__init__(view)
        self.paths_given = [view.workspace.resolve(name) for name in params.model_dump().values()]

    async def plan(self):
        workspace, (edit, create, move, remove) = self._workspace, self.paths_given
        text = (await workspace.read(edit)).text
        return [
            await (await View.knowing(workspace, edit, text)).plan_write(edit, text.upper()),
            await self._view.plan_write(create, "new\n"),
            await plan_renaming(workspace, move, move.with_suffix(".old")),
            await plan_removal(workspace, remove),
        ]


TIDY = dataclasses.replace(define("tidy", Kind.EDIT, TidyParams, Tidy, description="Tidies."), edits_by_path=True)


async def test_each_planned_change_meets_the_rules_for_edits(project, env):
    project.write(USER, rule("deny", toolName="replace", argsPattern="frozen"))
    for name in ("a", "b", "c", "frozen"):
        project.write(name, "x\n")

    def files():
        return {path.name: path.read_text() for path in project.root.iterdir()}

    before = files()
    async with chatting(project.root, "--approval-mode", "auto_edit") as (user, prompt):
        await prompt("/tools")
        agent = user.session.agent
        agent.plugins = [*agent.plugins, Toolbox([TIDY])]
        for args in ({"edit": "frozen"}, {"create": "frozen2"}, {"move": "frozen"}, {"remove": "frozen"}):
            assert "Denied by policy" in (await run_call(agent, "tidy", args)).text
        assert "does not exist" in (await run_call(agent, "tidy", {"remove": "missing"})).text
        assert files() == before
        assert not (await run_call(agent, "tidy", {})).failed
    assert files() == {"a": "X\n", "new": "new\n", "b.old": "x\n", "frozen": "x\n"}
