"""A `Chat` with the planning tools, under the real settings and policy. Needs the `env` fixture."""

import argparse
import json

from acp_server.cli.arguments import add_configuration_flags
from acp_server.cli.config import configuration_for
from acp_server.cli.policy import rules_and_places
from acp_server.conversations.conversation import Conversation
from acp_server.conversations.records import decode, entry_line
from acp_server.features.planning.plugin import Planning
from acp_server.policy.engine import CheckedPolicy, Engine
from tests.support.inprocess import Chat


def planning_chat(project, model, *plugins, settings=None, mode="default", after=None):
    """The chat and its places. It goes on from the stored form of the chat `after`, if there is one."""
    project.write("~/.gemini/settings.json", json.dumps(settings or {}))
    parser = argparse.ArgumentParser()
    add_configuration_flags(parser)
    arguments = parser.parse_args([])
    configuration = configuration_for(project.root, arguments)
    library, places = rules_and_places(configuration, arguments, project.path("~/scratch"))
    policy = CheckedPolicy(Engine(library, places, interactive=lambda: chat.user.present), lambda specs: [])
    planning = Planning(lambda: configuration.settings, places)
    chat = Chat(model, project.root, planning, *plugins, mode=mode, policy=policy)
    if after:
        lines = [entry_line(place, entry) for place, entry in enumerate(after.agent.conversation.entries)]
        chat.agent.conversation = Conversation(entries=decode(lines))
    return chat, places
