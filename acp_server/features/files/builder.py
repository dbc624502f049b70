"""Offers every tool that a module of this folder defines, and then the front end's own."""

import dataclasses

from pydantic import AliasChoices, Field

from acp_server.agent.plugin import Plugin, Toolbox
from acp_server.agent.services import Services
from acp_server.agent.tool import Invocation, Params, define, tools_in
from acp_server.base.display import Kind
from acp_server.features.files.move import MOVE_FILE, MoveParams
from acp_server.features.files.near_misses import LookAlikeNames
from acp_server.features.files.pairing import ChangeNotices
from acp_server.policy.tool_names import REPLACE
from acp_server.workspace.view import View


class PatchParams(Params):
    input: str = Field(validation_alias=AliasChoices("input", "patch"))


def _apply_patch(params: PatchParams, view: View) -> Invocation:
    from acp_server.features.files.patch.invocation import ApplyPatch

    return ApplyPatch(params.input, view)


APPLY_PATCH = dataclasses.replace(
    define("apply_patch", Kind.EDIT, PatchParams, _apply_patch), edits_by_path=True, instead_of=REPLACE
)
TOOLS = tools_in(__package__)


def build(services: Services) -> list[Plugin]:
    own = services.request.tools
    taken = {tool.name for tool in own}  # a program may well have a `move_file`, `delete_file` or `apply_patch`
    ours = [tool for tool in TOOLS if not ((tool.kind.moves or tool.instead_of) and tool.name in taken)]

    def move(params: MoveParams, view: View) -> Invocation:
        from acp_server.features.files.imports.invocation import MoveWithImports

        return MoveWithImports(params, view, services.import_updaters)

    ours = [define(tool.name, tool.kind, MoveParams, move) if tool is MOVE_FILE else tool for tool in ours]
    return [ChangeNotices(), LookAlikeNames(), Toolbox([*ours, *own])]
