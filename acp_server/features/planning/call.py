"""A tool call that acts on the conversation, not on the workspace."""

from typing import Generic

from acp_server.agent.agent import Agent
from acp_server.agent.tool import Invocation, P
from acp_server.conversations.conversation import Conversation
from acp_server.workspace.view import View


class ConversationCall(Invocation, Generic[P]):
    #: `Planning` sets both before `prepare`. The log is the user's conversation, also when a subagent calls.
    agent: Agent
    log: Conversation

    def __init__(self, params: P, view: View) -> None:
        self.params, self.view = params, view
