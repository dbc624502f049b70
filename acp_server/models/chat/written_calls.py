"""Calls that a model wrote into its text, where its server did not take them out. Pure.

Only an answer that is nothing but calls is run. Words beside one may be explaining it, so then the model is asked.
"""

import re
from collections.abc import Callable

from acp_server.models.chat.call_repair import parsed
from acp_server.models.chat.markup import is_quoted

#: A tool's name and its arguments, as they were written.
Written = tuple[str, object]

_OPENINGS = ("<tool_call>", "<function=", "[TOOL_CALLS]", "<|python_tag|>")
_JSON_OPENINGS = ('{"name"', '[{"name"')
_MARKUP = re.compile("|".join(map(re.escape, _OPENINGS)))
_WRAPPING = re.compile(r"(?:\s|</?tool_call>|\[TOOL_CALLS\]|<\|python_tag\|>)*")
_FUNCTION = re.compile(r"<function=([^>\n]+)>(.*?)</function>", re.DOTALL)
_PARAMETER = re.compile(r"\s*<parameter=([^>\n]+)>\n?(.*?)\n?</parameter>(?=\s*(?:<parameter=|\Z))", re.DOTALL)
_JSON_END = re.compile(r"[}\]](?=\s*(?:</?tool_call>|\Z)|\s*\n\{)")
_ONE_FENCE = re.compile(r"\s*```\w*\n(.*)\n```\s*", re.DOTALL)
_HEAD = 200  # characters in which markup names its tool


def may_be_a_call(start: str) -> bool:
    """Whether an answer that starts so should be held back until it is whole."""
    head = "".join(start.lstrip()[:_HEAD].split())
    return any(head.startswith(opening) or opening.startswith(head) for opening in (*_OPENINGS, *_JSON_OPENINGS))


def calls_written(text: str) -> list[Written]:
    """The calls that make up the whole text. None if it holds anything else."""
    calls: list[Written] = []
    place = 0
    while (place := _past_wrapping(text, place)) < len(text):
        if not (found := _function_at(text, place) or _json_at(text, place)):
            return []
        calls += found[0]
        place = found[1]
    return calls


def seems_to_call(text: str, is_offered: Callable[[str], object]) -> bool:
    """Whether an answer that cannot be run as it stands holds what looks meant as a call."""
    if (fence := _ONE_FENCE.fullmatch(text)) and any(is_offered(name) for name, _ in calls_written(fence[1])):
        return True
    for markup in _MARKUP.finditer(text):
        words = re.findall(r"[\w-]+", text[markup.end() : markup.end() + _HEAD])
        if any(map(is_offered, words[:3])) and not is_quoted(text[: markup.start()]):
            return True
    return False


def _past_wrapping(text: str, place: int) -> int:
    return found.end() if (found := _WRAPPING.match(text, place)) else place


def _function_at(text: str, place: int) -> tuple[list[Written], int] | None:
    """`<function=NAME>` around `<parameter=NAME>` elements, as Qwen writes it, or around JSON, as Llama does."""
    if not (function := _FUNCTION.match(text, place)):
        return None
    body, arguments, done = function[2].rstrip(), {}, 0
    while parameter := _PARAMETER.match(body, done):
        if "<parameter=" in parameter[2]:  # a closing tag is missing, and one value would swallow the next
            return None
        arguments[parameter[1].strip()], done = parameter[2], parameter.end()
    if done < len(body) and not isinstance(arguments := parsed(body), dict):
        return None
    return [(function[1], arguments)], function.end()


def _json_at(text: str, place: int) -> tuple[list[Written], int] | None:
    """An object with a name and arguments, or a list of them."""
    if not (end := _JSON_END.search(text, place)):
        return None
    value = parsed(text[place : end.end()])
    calls: list[Written] = []
    for each in value if isinstance(value, list) else [value]:
        match each:
            case {"name": str(name), "arguments": given, **rest} | {"name": str(name), "parameters": given, **rest} if (
                rest.keys() <= {"id", "type"}  # a tool's declaration also has a description
            ):
                calls.append((name, given))
            case _:
                return None
    return (calls, end.end()) if calls else None
