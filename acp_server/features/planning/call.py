"""A tool call that acts on the conversation, which its context gives it, and not on the workspace."""

from typing import Generic

from acp_server.agent.tool import Invocation, P
from acp_server.workspace.view import View


class ConversationCall(Invocation, Generic[P]):
    def __init__(self, params: P, view: View) -> None:
        self.params, self.view = params, view
