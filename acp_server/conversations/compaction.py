"""Log entries that shorten the model's history. What the user sees stays whole.

They are anchored on exchanges. Exchange `n` is the conversation's `n`th `Replied` entry, counted from 1, with the
prompts that it answers and the results of its calls. A rewind keeps a prefix of the log, so it moves no number.
"""

import hashlib
from collections.abc import Sequence
from typing import Literal

from acp_server.base.values import value_type


@value_type
class Cut:
    """`text` stands in for the text, or the media data, that has this digest.

    A stored text differs from the one that was cut if a key was masked or a fork moved a path. So a text is found by
    its `place` among the exchange's texts, counted from 0.
    """

    exchange: int
    digest: str
    text: str
    place: int | None = None


@value_type
class Shortened:
    """Masked output, degraded media and clipped messages."""

    cuts: Sequence[Cut]
    type: Literal["shortened"] = "shortened"


@value_type
class Summarised:
    """Stands in for every exchange up to `through`, and for any earlier summary."""

    through: int
    summary: str = ""  # by a model; a trim has none of its own, and carries the last one on
    prompts: Sequence[str] = ()  # the user's own words
    files: Sequence[str] = ()
    plan: str = ""
    transcript: str = ""  # the path of a file with what was left out
    type: Literal["summarised"] = "summarised"


Compaction = Shortened | Summarised


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
