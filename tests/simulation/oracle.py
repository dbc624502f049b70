"""Where a change belongs in a text that has moved on, judged by the lines' hidden identities. Pure.

It shares no code with the product's merge. It excuses a mistake about a line only where another story gives the same
texts:

- The runs of lines that occur once in an earlier text and once in a later one pair the line with another, and neither
  with a third. It may as well have been kept or moved there. If they pair its neighbours side by side, it may as well
  have been deleted.
- The change added or removed lines next to their equals, and may as well have added or removed those.
- The same holds for the user's change, and a `replace` went where the present text has its quote, once.
- The user undid some of the agent's consecutive changes, or typed just what a killed write would have written.
"""

import difflib
from collections import Counter

from tests.simulation.texts import Line, fresh


class FaultError(AssertionError):
    """The product broke its promise. The kind stays the same while a story shrinks."""

    def __init__(self, kind, detail=""):
        super().__init__(f"{kind}: {detail}" if detail else kind)
        self.kind = kind


def outcomes(seen, before, after, present, *, undoing=False):
    """Every right result of making `after` of `before`, all or a part of `seen`. With none, it must be refused."""
    texts = {present}
    kept, had = set(_ids(after)), {line.id: line for line in before}
    for tag, start, stop, first, last in _hunks(before, after):
        if tag in ("insert", "replace"):
            edges = [0] * (before[start:][:1] == seen[:1]) + [-1] * (before[:stop][-1:] == seen[-1:])
            texts = {new for text in texts for new in _inserted(after[first:last], before, start, stop, edges, text)}
    for line in before:
        if line.id not in kept:
            texts = {_without(line, text) for text in texts if _find(line, text) in (line.text.rstrip(), None)}
    for line in after:
        if (old := had.get(line.id, line)) != line:
            allowed = [old.text.rstrip(), line.text.rstrip(), *[None] * undoing]
            texts = {_with(line, text) for text in texts if _find(line, text) in allowed}
    return texts | ({present} if before == seen and _texts(after) == _texts(present) else set())


def excusable(seen, before, after, present, *, undoing=False, quote=()):
    """The results that would be right if look-alikes, in the present text or the new one, were what they seem."""
    results, stories = set(), {present, _as_it_seems(seen, present)}
    if before == seen:
        stories |= {_as_if_deleted(before, after, lines) for lines in stories}
    if quote and _count(_texts(quote), _texts(present)) == 1:
        stories |= {lines for lines in _slides(seen, present) if _count(quote, lines)}
    for apparent in stories:
        really = dict(zip(_ids(apparent), _ids(present), strict=True))
        for meant in {_as_it_seems(before, after), *_slides(before, after)}:
            for text in outcomes(seen, before, meant, apparent, undoing=undoing):
                results.add(_distinct(Line(really.get(line.id, line.id), line.text) for line in text))
    return results


def _slides(before, after):
    """The same text, as if the lines that came or went had been their equals next to them."""
    found, waiting = {_kept(before, after): after}, [after]
    while waiting:
        lines = waiting.pop()
        for tag, start, stop, first, last in _hunks(before, lines):
            longer, low, high = (before, start, stop) if tag == "delete" else (lines, first, last)
            for out, inside in [(low - 1, high - 1), (high, low)] if tag in ("delete", "insert") else ():
                if 0 <= out < len(longer) and longer[out].text == longer[inside].text:
                    trade = {longer[out]: longer[inside], longer[inside]: longer[out]}
                    slid = tuple(trade.get(line, line) for line in lines)
                    if found.setdefault(_kept(before, slid), slid) is slid:
                        waiting.append(slid)
    return found.values()


def _kept(before, after):
    had = set(_ids(before))
    return tuple(line.id if line.id in had else None for line in after)


def _hunks(before, after):
    return difflib.SequenceMatcher(None, _ids(before), _ids(after), autojunk=False).get_opcodes()


def _as_it_seems(earlier, later):
    seems = {at: earlier[place].id for place, at in _pairs(earlier, later) if 0 <= place < len(earlier)}
    taken = set(seems.values())
    return tuple(
        Line(seems.get(at, ~line.id if line.id in taken else line.id), line.text) for at, line in enumerate(later)
    )


def _as_if_deleted(before, after, present):
    """Where the gap that the change would leave has closed, the lines that were there pass for deleted."""
    pairs = dict(_pairs(after, present))
    gone = {
        line.id
        for tag, start, stop, first, _ in _hunks(before, after)
        if tag == "delete" and first in pairs and pairs.get(first - 1) == pairs[first] - 1
        for line in before[start:stop]
    }
    return tuple(Line(~line.id, line.text) if line.id in gone else line for line in present)


def _inserted(new, before, start, stop, edges, text):
    """Beside either neighbour that the lines had, be it an edge of the file, or among what was typed in between."""
    place = {line.id: at for at, line in enumerate(text)}
    known = set(_ids(before))
    if not (new := tuple(line for line in new if line.id not in place)):  # the user's undo has brought them back
        return [text]
    above = next((place[line.id] + 1 for line in reversed(before[:start]) if line.id in place), None)
    below = next((place[line.id] for line in before[stop:] if line.id in place), None)
    places = {above, below, *(place[line.id] for line in before[start:stop] if line.id in place)} - {None}
    places |= {edge % (len(text) + 1) for edge in edges}
    low, high = 0 if above is None else above, len(text) if below is None else below
    if known.isdisjoint(line.id for line in text[low:high] if line not in before[start:stop]):
        places |= set(range(low, high + 1))
    wanted = [line.text for line in new]
    typed = [
        at for place in places for at in (place, place - len(new)) if known.isdisjoint(_ids(text[at:][: len(new)]))
    ]
    is_there = any([line.text for line in text[at:][: len(new)]] == wanted for at in typed if at >= 0)
    return [text[:at] + new + text[at:] for at in places] + [text] * is_there


def _pairs(earlier, later):
    """The places that the runs pair with each other and with no third."""
    old, new = (["<start>", *(line.text for line in lines), "<end>"] for lines in (earlier, later))
    pairs = [
        (start + offset - 1, at + offset - 1)
        for start, at, length in _shared_runs(old, new)
        if _count(old[start : start + length], old) == _count(old[start : start + length], new) == 1
        for offset in range(length)
    ]
    olds, news = map(Counter, zip(*pairs, strict=True))
    return [(place, at) for place, at in pairs if olds[place] == news[at] == 1]


def _shared_runs(old, new):
    for start, text in enumerate(old):
        for at in (at for at, other in enumerate(new) if other == text):
            if not (start and at and old[start - 1] == new[at - 1]):
                pairs = list(zip(old[start:], new[at:], strict=False))
                yield start, at, next((n for n, (one, other) in enumerate(pairs) if one != other), len(pairs))


def _count(run, texts):
    return sum(texts[at : at + len(run)] == run for at in range(len(texts)))


def _ids(lines):
    return [line.id for line in lines]


def _texts(lines):
    return [line.text for line in lines]


def _find(line, text):
    """What the line says now. A formatter's taking its trailing space does not make it the user's."""
    return next((other.text.rstrip() for other in text if other.id == line.id), None)


def _without(line, text):
    return tuple(other for other in text if other.id != line.id)


def _with(line, text):
    return tuple(line if other.id == line.id else other for other in text)


def _distinct(lines):
    found = {}
    for line in lines:
        kept = fresh([line.text])[0] if line.id in found else line
        found[kept.id] = kept
    return tuple(found.values())
