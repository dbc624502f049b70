"""Writing policy files, and asking a policy."""

import json

from acp_server.policy.modes import Mode
from acp_server.policy.verdicts import Action

USER, TEAM = "~/.gemini/policies/mine.toml", ".gemini/policies/team.toml"


def rule(decision, priority=100, **keys):
    pairs = {"decision": decision, "priority": priority, **keys}
    return "[[rule]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in pairs.items())


def run(line, mode=Mode.DEFAULT):
    return Action("run_shell_command", mode, {"command": line})


async def decisions(policy, *actions):
    return " ".join([(await policy.judge(action)).decision for action in actions])
