"""A form, asked one field at a time. What is typed into it never joins the history."""

import math
import re
from typing import Any

from acp_server.models.wire import Json
from acp_server.terminal.painter import styled
from acp_server.terminal.questions import Questions

_SECRET = re.compile(r"pass(word|phrase|code)|secret|token|credential|(api|access|private)[ _-]?key|\bpin\b", re.I)
_OWN_WORDS = "_other"  # ends the name of the field that `ask_user` offers in place of a choice


class _DeclinedError(Exception):
    pass


async def fill(questions: Questions, message: str, schema: Json) -> Json | None:
    """None if the user pressed Esc."""
    transcript, values = questions.transcript, dict[str, Any]()
    transcript.print(transcript.marked("question", message, "bold"))
    fields, required = schema.get("properties"), schema.get("required") or ()
    for name, field in fields.items() if isinstance(fields, dict) else ():
        if not isinstance(field, dict) or (name not in required and name.removesuffix(_OWN_WORDS) in values):
            continue
        about = [field.get("title") or name, field.get("description")]
        about.append(f"Enter gives {field['default']}" if field.get("default") not in (None, "") else "")
        heading = styled(" - ".join(str(part) for part in about if part))
        transcript.print(transcript.painter.lines(heading, indent=2), joins=True)
        skip = "Something else" if name + _OWN_WORDS in schema["properties"] else "Skip"
        try:
            value = await _value(questions, name, field, "" if name in required and "default" not in field else skip)
        except _DeclinedError:
            return None
        if value is not None:
            values[name] = value
    return values


async def _value(questions: Questions, name: str, field: Json, skip: str) -> Any:
    """`skip` is the label for giving no value, if that is allowed."""
    takes_several = field.get("type") == "array"
    choices = _choices(field.get("items") if takes_several else field)
    labels = [label for label, _ in choices]
    if choices and not takes_several:
        if (at := await questions.pick([*labels, skip] if skip else labels)) is None:
            raise _DeclinedError
        return choices[at][1] if at < len(choices) else None
    if choices:
        questions.list(labels)
        questions.transcript.print(["  Type the numbers of all that apply."], joins=True)
    # The titles of `ask_user` are whole questions, which may well speak of tokens.
    is_secret = field.get("format") == "password" or field.get("writeOnly") is True or bool(_SECRET.search(name))
    is_secret |= len(title := str(field.get("title", ""))) < 30 and bool(_SECRET.search(title))
    while (words := await questions.words(is_secret=is_secret)) is not None:
        if not words.strip() and skip:
            return None
        try:
            return _parsed(words, field, [value for _, value in choices])
        except ValueError as error:
            questions.transcript.tell("error", str(error))
    raise _DeclinedError


def _choices(field: object) -> list[tuple[str, Any]]:
    match field:
        case {"type": "boolean"}:
            return [("Yes", True), ("No", False)]
        case {"oneOf": list(options)} | {"anyOf": list(options)}:
            return [
                (
                    ": ".join(map(str, filter(None, [it.get("title") or it["const"], it.get("description")]))),
                    it["const"],
                )
                for it in options
                if isinstance(it, dict) and "const" in it
            ]
        case {"enum": list(values), "enumNames": list(names)} if len(names) == len(values):
            return list(zip(map(str, names), values, strict=True))
        case {"enum": list(values)}:
            return [(str(value), value) for value in values]
    return []


def _parsed(words: str, field: Json, choices: list[Any]) -> Any:
    """Raises `ValueError`, with words for the user."""
    if not words.strip():
        raise ValueError("This one needs an answer. Esc declines the form.")
    if choices:
        by_number = {str(number): value for number, value in enumerate(choices, 1)}
        numbers = dict.fromkeys(words.replace(",", " ").split())
        if not numbers.keys() <= by_number.keys():
            raise ValueError(f"Give numbers from 1 to {len(choices)}, with spaces between them.")
        return [by_number[number] for number in numbers]
    if field.get("type") == "array":
        return [word.strip() for word in words.split(",")]
    if field.get("type") not in ("integer", "number"):
        return words
    is_whole = field["type"] == "integer"
    if not re.fullmatch(r"[+-]?[0-9]{1,30}" if is_whole else r"[+-]?[0-9]{0,30}\.?[0-9]{1,30}", words.strip()):
        raise ValueError("Give a whole number." if is_whole else "Give a number, such as 2.5.")
    number = int(words) if is_whole else float(words)
    least, most = field.get("minimum", -math.inf), field.get("maximum", math.inf)
    if isinstance(least, int | float) and number < least:
        raise ValueError(f"Give at least {least}.")
    if isinstance(most, int | float) and number > most:
        raise ValueError(f"Give at most {most}.")
    return number
