"""The names by which a rule can mean a tool. Pure."""

import difflib
import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

SHELL = "run_shell_command"
READ_FILE = "read_file"
WRITE_FILE = "write_file"
GREP_SEARCH = "grep_search"
REPLACE = "replace"
MOVE_FILE = "move_file"
DELETE_FILE = "delete_file"
EDIT_TOOLS = (REPLACE, WRITE_FILE)
INVOKE_AGENT = "invoke_agent"
MCP_PREFIX = "mcp_"

_ALIASES = {
    "search_file_content": GREP_SEARCH,
    "ShellTool": SHELL,
    "ReadFileTool": READ_FILE,
    "ReadManyFilesTool": "read_many_files",
    "WriteFileTool": "write_file",
    "EditTool": "replace",
    "GlobTool": "glob",
    "GrepTool": GREP_SEARCH,
    "LSTool": "list_directory",
    "WebFetchTool": "web_fetch",
    "WebSearchTool": "google_web_search",
}
_MISSPELT_FROM = 0.8  # difflib's ratio; a name further off may be a subagent's


def canonical(name: str) -> str:
    return _ALIASES.get(name, name)


def stand_in_arguments(tool: str, name: str) -> dict[str, str]:
    """Those of a call of this file tool that names a file, and brings no text of its own."""
    texts = {WRITE_FILE: ["content"], "replace": ["old_string", "new_string"]}.get(tool, [])
    return {"file_path": name} | dict.fromkeys(texts, "")


def as_other_edit(tool: str, args: Mapping[str, Any]) -> tuple[str, dict[str, str]]:
    """A call of one of `EDIT_TOOLS` as a call of the other, with the same file and the same new text."""
    if tool == WRITE_FILE:
        return REPLACE, stand_in_arguments(REPLACE, args["file_path"]) | {"new_string": args["content"]}
    return WRITE_FILE, {"file_path": args["file_path"], "content": args["new_string"]}


def suggestion(name: str, known: frozenset[str]) -> str | None:
    """The known name that this is probably a slip for."""
    if name in known or "*" in name or name.startswith(MCP_PREFIX):
        return None
    close = difflib.get_close_matches(name[:100].lower(), known, n=1, cutoff=_MISSPELT_FROM)
    return close[0] if close else None


def names_mcp_tool(pattern: str, server: str, tool: str) -> bool:
    """The server is known, never guessed from the joined name, so `mcp_my_*` does not reach a server `my_db`."""
    if pattern in ("*", f"{MCP_PREFIX}*"):
        return True
    if not pattern.startswith(MCP_PREFIX):  # as most rules don't, and each is tried on every tool at every step
        return False
    heads = (f"{MCP_PREFIX}{name}_" for name in (server, re.sub(r"[^\w.:-]", "_", server), "*"))
    return any(pattern.startswith(head) and fits(tool, pattern.removeprefix(head)) for head in heads)


def fits(name: str, pattern: str) -> bool:
    return name == pattern or ("*" in pattern and fnmatchcase(name, pattern))
