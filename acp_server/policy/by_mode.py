"""What each mode allows."""

import os
from pathlib import Path

from acp_server.policy.modes import Mode
from acp_server.policy.verdicts import Action, Decision, Grant, Verdict

_EDITS = ("write_file", "replace")


class ModePolicy:
    def __init__(self, roots: list[Path]) -> None:
        self._roots = [os.path.realpath(root) for root in roots]
        self._granted: set[tuple[str, object]] = set()

    def hides(self, action: Action) -> bool:
        return action.mode is Mode.PLAN and not action.only_looks

    async def judge(self, action: Action) -> Verdict:
        if self.hides(action):
            return Verdict(Decision.DENY, "Plan mode changes nothing.")
        if action.mode is Mode.YOLO:
            return Verdict(Decision.ALLOW)
        for path in action.paths:
            if not any(Path(os.path.realpath(path)).is_relative_to(root) for root in self._roots):
                return Verdict(Decision.ASK, f"{path} is outside the workspace.")
        scope = (action.tool, action.args.get("command"))
        if action.only_looks or scope in self._granted or (action.mode is Mode.AUTO_EDIT and action.tool in _EDITS):
            return Verdict(Decision.ALLOW)
        label = f"Allow {'this command' if scope[1] else action.tool} in this conversation"
        return Verdict(Decision.ASK, grants=[Grant("conversation", label, lambda: self._granted.add(scope))])
