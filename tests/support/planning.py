"""A `Chat` with the planning tools, under the real settings and policy. Needs the `env` fixture."""

import json
from pathlib import Path

from acp_server.agent.options import SessionOptions
from acp_server.app.project import configuration_for, rules_and_places
from acp_server.conversations.conversation import Conversation
from acp_server.conversations.records import decode, entry_line
from acp_server.features.planning.plugin import Planning
from acp_server.policy.engine import CheckedPolicy, PolicyEngine
from tests.support.inprocess import Chat


def planning_chat(project, model, *plugins, settings=None, mode="default", after=None):
    """The chat and its places. It goes on from the stored form of the chat `after`, if there is one."""
    project.write("~/.gemini/settings.json", json.dumps(settings or {}))
    configuration = configuration_for(project.root, SessionOptions())
    live_rules, places = rules_and_places(configuration, SessionOptions(), project.path("~/scratch"))
    policy = CheckedPolicy(PolicyEngine(live_rules, places, interactive=lambda: chat.user.present), lambda specs: [])
    planning = Planning(lambda: configuration.settings, places)
    chat = Chat(model, project.root, planning, *plugins, mode=mode, policy=policy)
    if after:
        lines = [entry_line(place, entry) for place, entry in enumerate(after.agent.conversation.entries)]
        chat.agent.conversation = Conversation(entries=decode(lines))
    return chat, places


def plans_folder(request):
    """As plan mode has named it to the model."""
    return Path(request.text.rpartition("Only Markdown files in ")[2].partition(" can be written")[0])
