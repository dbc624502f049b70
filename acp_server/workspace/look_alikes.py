"""Characters that cannot be seen, or that pass for others, and how to name them to a model. Pure."""

import functools
import re
import unicodedata
from collections.abc import Iterable

MAX_NAMED = 5
_UNUSUAL = re.compile(r"[^\t\n -~]")
#: What Unicode's own decomposition leaves apart: quotes, dashes, and Cyrillic and Greek letters.
_PASSING_FOR = {
    "'": "\u2018\u2019\u201a\u201b\u2032\u02bc",
    '"': "\u201c\u201d\u201e\u201f",
    "-": "\u2010\u2012\u2013\u2014\u2015\u2212",
    "/": "\u2044\u2215",
    ":": "\u2236\ua789",
    " ": "\u2028\u2029\u0085\u1680",
}
_LETTERS = (
    ("aceijopsxy", "\u0430\u0441\u0435\u0456\u0458\u043e\u0440\u0455\u0445\u0443"),
    ("ABCEHKMOPTX", "\u0410\u0412\u0421\u0415\u041d\u041a\u041c\u041e\u0420\u0422\u0425"),
    (
        "ABEHIKMNOPTXYZov",
        "\u0391\u0392\u0395\u0397\u0399\u039a\u039c\u039d\u039f\u03a1\u03a4\u03a7\u03a5\u0396\u03bf\u03bd",
    ),
)
_PLAIN = {odd: plain for plain, odds in _PASSING_FOR.items() for odd in odds} | {
    odd: plain for plains, odds in _LETTERS for plain, odd in zip(plains, odds, strict=True)
}


def skeleton(text: str) -> str:
    """The text in a form that is equal for texts that look the same. Its lines stay its lines."""
    return _UNUSUAL.sub(lambda found: _plain(found[0]), text)


@functools.lru_cache(maxsize=4096)
def _plain(character: str) -> str:
    parts = (_PLAIN.get(part, part) for part in unicodedata.normalize("NFKD", character))
    return "".join(part for part in parts if unicodedata.category(part) not in ("Cc", "Cf", "Mn"))


def difference(given: str, real: str) -> str:
    """How `real` differs from the look-alike that was given, as the end of a sentence about it. May be empty."""
    has, lacks = _names(_more_often(real, given)), _names(_more_often(given, real))
    return ", and ".join([*([f"has {has}"] if has else []), *([f"does not have your {lacks}"] if lacks else [])])


def _more_often(text: str, other: str) -> list[str]:
    odd = (each for each in dict.fromkeys(_UNUSUAL.findall(text)) if _plain(each) != each)
    return [each for each in odd if text.count(each) > other.count(each)][:MAX_NAMED]


def _names(characters: Iterable[str]) -> str:
    return ", ".join(f"U+{ord(each):04X} {unicodedata.name(each, 'CONTROL CHARACTER')}" for each in characters)
