"""`argsPattern`: the text that it is matched against, and RE2. The library is imported only once a rule needs it."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

MAX_PATTERN_LENGTH = 8_000
_ALWAYS = ""
_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), sort_keys=True, default=str)


def stable_json(args: Mapping[str, Any]) -> bytes:
    """The arguments as Gemini CLI writes them: sorted keys, no spaces, and a NUL around each top-level one."""
    pairs = (f"\0{_ENCODER.encode(key)}:{_ENCODER.encode(_as_javascript(args[key]))}\0" for key in sorted(args))
    return f"{{{','.join(pairs)}}}".encode(errors="backslashreplace")


def command_pattern(regex: str) -> str:
    return rf'\x00"command":"(?:{regex})'


def has_dead_anchor(pattern: str) -> bool:
    """Whether a `command_pattern` begins with ^ or ends with $, which stand for the ends of the whole JSON."""
    head = command_pattern("")[:-1]
    return pattern.startswith(head) and bool(re.search(r"^\^|(?<!\\)(?<!\.[*+])\$$", pattern[len(head) : -1]))


def check_pattern(pattern: str) -> str:
    """The pattern, if it can be used. Raises `ValueError` with the cause."""
    import re2

    if len(pattern) > MAX_PATTERN_LENGTH:
        raise ValueError(f"longer than {MAX_PATTERN_LENGTH:,} characters; split it over several rules")
    try:
        re2.compile(pattern.encode(), _options())
    except re2.error as error:
        cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error.args[0]
        raise ValueError(f"not valid RE2, which has no lookaround or backreferences ({cause[:200]})") from None
    return pattern


class PatternSet:
    """Finds all the patterns that match in one pass, however many there are."""

    def __init__(self, patterns: Iterable[str], *, ignore_case: bool = False) -> None:
        import re2

        self._patterns = [_ALWAYS, *patterns]
        self._each: dict[str, Any] = {}
        self._together = None
        self._options = _options()
        self._options.case_sensitive = not ignore_case
        with suppress(re2.error):  # too large as one automaton
            together = re2.Set.SearchSet(self._options)
            for pattern in self._patterns:
                together.Add(pattern.encode())
            together.Compile()
            self._together = together

    def matching(self, text: bytes) -> list[str]:
        # A set that runs out of memory reports no match. The pattern that always matches tells the two apart.
        if self._together and (found := self._together.Match(text)):
            return [self._patterns[index] for index in found if index]
        import re2

        self._each = self._each or {each: re2.compile(each.encode(), self._options) for each in self._patterns[1:]}
        return [pattern for pattern, regex in self._each.items() if regex.search(text)]


def _options() -> Any:
    import re2

    options = re2.Options()
    options.log_errors = False
    return options


def _as_javascript(value: Any) -> Any:
    match value:
        case float() if value.is_integer() and abs(value) < 1e21:
            return int(value)
        case dict():
            return {key: _as_javascript(item) for key, item in value.items()}
        case list():
            return [_as_javascript(item) for item in value]
    return value
