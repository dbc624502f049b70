"""Putting `[n]` after each segment that a source supports. Marks are only ever added between characters. Pure."""

import itertools
from collections.abc import Sequence

from acp_server.features.web.sources import as_list, as_object
from acp_server.models.wire import Json, Part


def marked(parts: Sequence[Part], grounding: Json) -> str:
    """The answer, without thoughts. `parts` are as they were streamed, not yet joined."""
    pieces = [b"" if part.get("thought") else _utf8(part.get("text") or "") for part in parts]
    data, starts = b"".join(pieces), list(itertools.accumulate(map(len, pieces), initial=0))[:-1]
    source_count = len(as_list(grounding.get("groundingChunks")))
    numbers: dict[int, list[int]] = {}
    for support in map(as_object, as_list(grounding.get("groundingSupports"))):
        if (end := _end_of(as_object(support.get("segment")), data, starts)) is not None:
            indices = as_list(support.get("groundingChunkIndices"))
            numbers.setdefault(end, []).extend(i + 1 for i in indices if type(i) is int and 0 <= i < source_count)
    result, done = [], 0
    for end in sorted(numbers):
        result += [data[done:end], *(b"[%d]" % number for number in dict.fromkeys(numbers[end]))]
        done = end
    return b"".join([*result, data[done:]]).decode("utf-8", "surrogatepass")


def _end_of(segment: Json, data: bytes, starts: Sequence[int]) -> int | None:
    part, offset, words = segment.get("partIndex") or 0, segment.get("endIndex"), segment.get("text")
    end = None
    if type(part) is int and 0 <= part < len(starts) and type(offset) is int and offset >= 0:
        end = min(starts[part] + offset, len(data))  # a streamed part runs on through the pieces after it
        while end < len(data) and data[end] & 0xC0 == 0x80:  # inside a character
            end += 1
    quoted = _utf8(words) if isinstance(words, str) else b""
    if quoted and data.count(quoted) == 1 and not (end and data.endswith(quoted, 0, end)):
        return data.index(quoted) + len(quoted)  # a stream does not show where parts begin, so the words are surer
    return end


def _utf8(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")
