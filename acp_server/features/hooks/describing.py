"""How a tool's result and an approval dialog are described to hooks. Pure."""

import difflib
import re
from collections.abc import Sequence

from acp_server.agent.tool import Result
from acp_server.base.display import Block, Card, Diff, Kind, Markdown, Terminal, Verbatim
from acp_server.models.wire import Json


def tool_response(result: Result) -> Json:
    response: Json = {"llmContent": result.plain_text, "returnDisplay": _edit(result.blocks) or _shown(result.blocks)}
    if result.failed:
        response["error"] = {"message": result.text, "type": "execution_failed"}
    return response


def permission_alert(card: Card, args: Json, mcp: Json | None) -> Json:
    if edit := _edit(card.blocks):
        kind, details = "edit", edit
    elif mcp:
        names = {"serverName": mcp["server_name"], "toolName": mcp["tool_name"], "toolDisplayName": card.tool}
        kind, details = "mcp", names
    elif card.kind is Kind.EXECUTE and isinstance(command := args.get("command"), str):
        kind, details = "exec", {"command": command, "rootCommand": re.split(r"[\s;&|]", command.strip())[0]}
    else:
        kind, details = "info", {"prompt": _shown(card.blocks) or card.title}
    return {
        "notification_type": "ToolPermission",
        "message": f"Waiting for approval: {card.title}",
        "details": {"type": kind, "title": card.title, **details},
    }


def _shown(blocks: Sequence[Block]) -> str:
    texts = [block.text for block in blocks if isinstance(block, Markdown | Verbatim)]
    return "\n".join([*texts, *(block.output for block in blocks if isinstance(block, Terminal))])


def _edit(blocks: Sequence[Block]) -> Json | None:
    diff = next((block for block in blocks if isinstance(block, Diff)), None)
    if diff is None:
        return None
    name, old = diff.path.name, diff.old or ""
    lines = list(difflib.unified_diff(old.splitlines(), diff.new.splitlines(), name, name, lineterm=""))
    counts: dict[str, int] = {}
    for sign, change in (("+", "added"), ("-", "removed")):
        sizes = [len(line) - 1 for line in lines[2:] if line.startswith(sign)]
        counts |= {f"model_{change}_lines": len(sizes), f"model_{change}_chars": sum(sizes)}
    return {
        "fileDiff": "".join(f"{line}\n" for line in lines),
        "fileName": name,
        "filePath": str(diff.path),
        "originalContent": old,
        "newContent": diff.new,
        "diffStat": counts,
        "isNewFile": diff.old is None,
    }
