"""Telling bare words that were meant as a subcommand from a prompt, so that what is piped to one reaches no model."""

import re
from collections.abc import Collection, Sequence

from acp_server.base.spelling import near

# Other agents' subcommands, and what does the job here.
_ELSEWHERE = {
    "--acp": "acp serve server stdio",
    "--help": "help usage",
    "--list-models": "model models",
    "--resume": "continue resume",
    "--version": "version",
    "-i PROMPT": "chat",
    "-p PROMPT": "exec",
    "-p /hooks": "hook hooks",
    "-p /init": "init",
    "auth": "log-in login logout setup-token sign-in signin signout",
    "config": "configure settings",
    "doctor": "status update upgrade whoami",
    "extensions": "ext plugin plugins",
    "policy": "policies",
    "sessions list": "history list ls",
    "setup": "install",
}
_INSTEAD = {word: ours for ours, words in _ELSEWHERE.items() for word in words.split()}
# What follows a subcommand, ours or another agent's.
_ARGUMENT = re.compile(
    "add|bash|brain|check|clear|config|delete|disable|enable|export|fish|gemini|get|import|init|install|jetbrains|last"
    "|latest|link|list|login|logout|ls|metrics|migrate|neovim|new|openai|publish|pulse|reflex|remove|report|resume|rm"
    "|set|show|status|uninstall|update|validate|vertex|vscode|zed|zsh"
)
_SENTENCE_WORD = re.compile("an?|and|are|for|in|is|it|me|my|not|of|should|that|the|this|to|with|.*[?,]")
# An id, a key, or a prompt in quotes of its own.
_VALUE = re.compile(r"\d+|[\w-]{20,}|.*\s.*", re.DOTALL)


def meant_command(words: Sequence[str], subcommands: Collection[str]) -> str | None:
    """What to run in place of these words, or None if they read as a prompt."""
    first, rest = words[0].lower(), words[1:]
    if (joined := re.fullmatch(r"(\w+)[-_:](\w+)", first)) and first not in _INSTEAD and _ARGUMENT.fullmatch(joined[2]):
        first, rest = joined[1], [joined[2], *rest]  # auth-login
    if not re.fullmatch(r"[a-z0-9-]+", first) or any(_SENTENCE_WORD.fullmatch(word.lower()) for word in rest):
        return None
    if rest and not (_ARGUMENT.fullmatch(rest[0]) or rest[0] in subcommands or _is_one_value(rest)):
        return None
    if first == "help" and len(rest) == 1 and rest[0] in subcommands:
        return f"{rest[0]} --help"
    if first not in _INSTEAD and (ours := near(first, subcommands)):
        return ours[0]
    # Many of these are everyday words, and so are their neighbours: only the longer ones can be told misspelt.
    theirs = [word for word in near(first, _INSTEAD) if word == first or len(word) > 4 or sorted(word) == sorted(first)]
    return _INSTEAD[theirs[0]] if theirs and len(rest) < 2 else None


def _is_one_value(words: Sequence[str]) -> bool:
    return len(words) == 1 and bool(_VALUE.fullmatch(words[0]))
