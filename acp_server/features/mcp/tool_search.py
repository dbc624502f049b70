"""Finding tools by their names, or by the words of their names and descriptions. Pure."""

import math
import re
from collections.abc import Sequence

from acp_server.agent.tool import Tool

_BEST = 5
_MOST_NAMED = 20
_OTHERS = 30
_NAME_WEIGHT = 3
_DESCRIBED = 2_000  # characters of a description that are searched


def search(query: str, tools: Sequence[Tool]) -> tuple[list[Tool], list[Tool]]:
    """The tools to load, and others that match less well."""
    terms = set(re.split(r"[\s,;`\"']+", query.casefold()))
    named = [tool for tool in tools if terms & {tool.name.casefold(), (tool.mcp_tool or tool.name).casefold()}]
    if named and len(named) >= len(terms - {""}):
        return named[:_MOST_NAMED], named[_MOST_NAMED:][:_OTHERS]
    texts = [(_words(f"{tool.mcp_server} {tool.mcp_tool}"), _words(_about(tool)[:_DESCRIBED])) for tool in tools]
    scores = [math.inf if tool in named else 0 for tool in tools]
    for word in _words(query):
        hits = [_NAME_WEIGHT * (word in name) + (word in about) for name, about in texts]
        rarity = math.log(1 + len(tools) / max(sum(map(bool, hits)), 1))
        scores = [score + hit * rarity for score, hit in zip(scores, hits, strict=True)]
    places = sorted(range(len(tools)), key=lambda place: (-scores[place], len(texts[place][0])))
    ranked = [tools[place] for place in places if scores[place]]
    count = min(max(_BEST, len(named)), _MOST_NAMED)
    return ranked[:count], ranked[count:][:_OTHERS]


def report(best: Sequence[Tool], others: Sequence[Tool]) -> str:
    if not best:
        return "No tool matches. Try other words, or a server's name."
    lines = ["Loaded:", *(f"- {tool.name}: {' '.join(_about(tool)[:100].split())}" for tool in best)]
    if others:
        lines.append(f"These match less well, and can be loaded by name: {', '.join(tool.name for tool in others)}")
    return "\n".join(lines)


def _about(tool: Tool) -> str:
    return str(tool.declare().get("description") or "")


def _words(text: str) -> set[str]:
    """Names are taken apart, and plurals count as singulars."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold())
    return {re.sub(r"(?<=..)(ies|es|s|e|y)$", "", word) for word in words}
