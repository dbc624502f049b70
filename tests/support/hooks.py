"""Hooks from real settings files, round the real loop in this process."""

import contextlib
import json
import os
import shlex

import anyio

from acp_server.agent.events import Notice
from acp_server.agent.steering import Steering
from acp_server.base.redaction import Redactor
from acp_server.config.configuration import Configuration
from acp_server.features.hooks.hook import HookContext
from acp_server.features.hooks.plugin import Hooks
from acp_server.features.hooks.registry import Registry
from acp_server.features.trust.plugin import FolderTrust
from tests.support.inprocess import Chat


def group(*actions, matcher="", sequential=False, **fields):
    """Each action is a command line or a function."""
    hooks = [{"function" if callable(action) else "command": action, **fields} for action in actions]
    return {"matcher": matcher, "sequential": sequential, "hooks": hooks}


def specific(**fields):
    return {"hookSpecificOutput": fields}


def printing(output):
    return f"printf %s {shlex.quote(json.dumps(output))}"


def set_hooks(project, file="~/.gemini/settings.json", **groups):
    project.write(file, json.dumps({"hooks": groups}))


@contextlib.asynccontextmanager
async def hooked(model, project, *, extensions=tuple, mode="yolo", policy=None, **functions):
    """Needs the `env` fixture."""
    configuration = Configuration(project.root)
    async with anyio.create_task_group() as tasks:
        log, plans = project.home / "log", project.home / "plans"
        around = HookContext("the-id", project.root, log, plans, lambda: os.environ, Redactor(), tasks)
        hooks = Hooks(Registry(configuration, extensions, functions), around, lambda text: chat.user.emit(Notice(text)))
        chat = Chat(model, project.root, Steering(), FolderTrust(configuration), hooks, mode=mode, policy=policy)
        try:
            yield chat
        finally:
            await hooks.close()
            tasks.cancel_scope.cancel()
