"""Telling which known names a word may be a slip for. Pure."""

from collections.abc import Iterable

_TWO_SLIPS_FROM = 8  # letters
_SHORTEST_ABBREVIATION = 4


def near(word: str, names: Iterable[str]) -> list[str]:
    """The names that `word` misspells or abbreviates, in any letter case, the nearest first."""
    from rapidfuzz.distance import OSA

    word, found = word.lower(), []
    for name in names:
        allowed = 2 if len(name) >= _TWO_SLIPS_FROM else 1 if len(name) > 2 else 0
        distance = OSA.distance(word, name.lower(), score_cutoff=allowed)
        if distance <= allowed or (len(word) >= _SHORTEST_ABBREVIATION and name.lower().startswith(word)):
            found.append((distance, name))
    return [name for _, name in sorted(found)]
