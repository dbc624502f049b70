"""`lessons-learned.md`: three ledgers of one-line entries. Whatever else a person writes there is kept. Pure."""

import datetime
import re
from enum import StrEnum

from acp_server.bot.brain.untrusted import clipped

FILE = "lessons-learned.md"
MAX_ENTRIES = 100  # in a ledger; the one that has gone longest without an update makes room
MAX_ENTRY_LENGTH = 1000
_ENTRY = re.compile(r"[-*]\s+\*\*(?P<key>[\w-]+)\*\*\s+\(\d{4}-\d\d-\d\d\):\s")


class Ledger(StrEnum):
    TASK = "task"
    HYPOTHESIS = "hypothesis"
    DECISION = "decision"


_HEADINGS = {
    Ledger.TASK: "## Task ledger",
    Ledger.HYPOTHESIS: "## Hypothesis ledger",
    Ledger.DECISION: "## Decision log",
}
BLANK = "\n\n".join(["# Lessons learned", *_HEADINGS.values()]) + "\n"


def recorded(lessons: str, ledger: Ledger, key: str, text: str, day: datetime.date) -> str:
    """The entry goes last in its ledger, in place of any with the same key."""
    lines, heading = lessons.rstrip().split("\n"), _HEADINGS[ledger]
    if _plain(heading) not in map(_plain, lines):
        lines += ["", heading]
    start = 1 + list(map(_plain, lines)).index(_plain(heading))
    end = next((at for at in range(start, len(lines)) if re.match(r"##?\s", lines[at])), len(lines))
    section = [line for line in lines[start:end] if _key(line) != key]
    for oldest in list(filter(_key, section))[: 1 - MAX_ENTRIES]:
        section.remove(oldest)
    entry = f"- **{key}** ({day}): {clipped(' '.join(text.split()), MAX_ENTRY_LENGTH)}"
    body = "\n".join(["\n".join(section).rstrip(), entry]).lstrip("\n")
    return "\n".join([*lines[:start], "", body, "", *lines[end:]]).strip() + "\n"


def _plain(line: str) -> str:
    return " ".join(line.split()).casefold()


def _key(line: str) -> str | None:
    entry = _ENTRY.match(line)
    return entry["key"] if entry else None
