"""`/copy`: the model's last answer, onto the user's clipboard."""

import os

import pyperclip

from acp_server.agent.agent import Agent
from acp_server.agent.plugin import CommandError
from acp_server.agent.user import EditorClipboard, TerminalClipboard
from acp_server.base.markdown import fenced
from acp_server.base.threads import in_thread
from acp_server.conversations.entries import Replied
from acp_server.conversations.sendable import valid_unicode
from acp_server.models.wire import text_in

_COPIED = "Copied the last answer."


async def copy_answer(agent: Agent, *, may_be_remote: bool) -> str:
    replies = (entry for _, entry in reversed(agent.conversation.line()) if isinstance(entry, Replied))
    answers = (valid_unicode(text_in(reply.parts)).strip() for reply in replies)
    if not (answer := next(filter(None, answers), "")):
        raise CommandError("There is no answer to copy yet.")
    if isinstance(agent.user, EditorClipboard) and await agent.user.write_clipboard(answer):
        return _COPIED
    is_users_machine = not (may_be_remote or os.environ.get("SSH_CONNECTION"))
    if is_users_machine and await in_thread(_copied, answer):
        return _COPIED
    if isinstance(agent.user, TerminalClipboard):
        agent.user.copy(answer)
        return "Sent the last answer to your terminal's clipboard. If nothing arrives, allow OSC 52 in its settings."
    return f"Your clipboard cannot be reached from here, so copy it from this block:\n\n{fenced(answer, 'markdown')}"


def _copied(text: str) -> bool:
    """It is read back, since pyperclip does not say when the system's program fails."""
    try:
        pyperclip.copy(text)
        return bool(pyperclip.paste().split() == text.split())
    except (pyperclip.PyperclipException, OSError, ValueError):
        return False
