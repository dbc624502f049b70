"""Between a file as it is stored and the text that everything else works on: LF line ends and no BOM.

Going back, whatever an edit did not touch keeps its exact bytes.
"""

import codecs
import re
from collections import Counter

import webencodings

from acp_server.workspace.merge import line_changes

BOM = "\ufeff"
REPLACEMENT = "\ufffd"
SNIFFED_CHARACTERS = 8000  # as far as git looks for a NUL

_BOMS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_LINE_END = re.compile(r"\r\n|\r|\n")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")
_WORD = re.compile(r"(?:\w|[^\x00-\x7f])+")
_SURROGATE = re.compile("[\ud800-\udfff]")


def decode(data: bytes) -> tuple[str, str] | None:
    """The text, with its own BOM and line ends, and its codec; None for binary data."""
    try:
        text, encoding = webencodings.decode(data, "utf-8", errors="surrogateescape")
    except UnicodeDecodeError:  # a UTF-16 mark on something that is not UTF-16
        return None
    if looks_binary(text):
        return None
    return (BOM + text if data.startswith(_BOMS) else text), encoding.codec_info.name


def looks_binary(text: str) -> bool:
    return "\0" in text[:SNIFFED_CHARACTERS]


def normalise(raw: str) -> str:
    text = raw.removeprefix(BOM)
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def restyle(text: str, like: str) -> str:
    """Give `text` the BOM and line ends of the raw text that it replaces. A new line ends like its neighbour."""
    bom = BOM if like.startswith(BOM) else ""
    if "\r" not in like:
        return bom + text
    old_ends = _LINE_END.findall(like)
    if len(set(old_ends)) == 1:
        return bom + text.replace("\n", old_ends[0])

    lines = text.split("\n")
    old_ends.append(old_ends[-1])  # for the last line, should it gain an end
    ends: list[str] = []
    position = 0
    for old_start, old_end, new_start, new_end in line_changes(normalise(like).split("\n"), lines):
        ends += old_ends[position:old_start]
        last = max(old_end - 1, 0)
        ends += (old_ends[min(old_start + offset, last)] for offset in range(new_end - new_start))
        position = old_end
    ends += old_ends[position:]
    ends[-1] = ""
    for number in range(1, len(lines)):
        if ends[number - 1] == "\r" and not lines[number] and ends[number] == "\n":
            ends[number] = "\r"  # or the two would read as one CRLF
    return bom + "".join(line + end for line, end in zip(lines, ends, strict=True))


def surrogates(text: str) -> set[str]:
    """In text from the disk, these stand for bytes that are not UTF-8."""
    return set() if text.isascii() else set(_SURROGATE.findall(text))


def without_new_surrogates(text: str, old: str) -> str:
    """A surrogate that the file did not hold has no encoding, so it becomes U+FFFD."""
    for character in surrogates(text) - surrogates(old):
        text = text.replace(character, REPLACEMENT)
    return text


def is_legacy(text: str) -> bool:
    """Whether text from the disk is in some other encoding, rather than UTF-8 with a stray byte."""
    if not surrogates(text):
        return False
    others = _SURROGATE.sub("", "".join(_NOT_ASCII.findall(text)))
    short = sum(character < "\u0800" for character in others)  # a pair of GBK or EUC bytes is often one by chance
    return len(_SURROGATE.findall(text)) >= len(others) - short + short / 10


def as_shown(text: str) -> str:
    """As a model sees it. Every character keeps its place."""
    return _SURROGATE.sub(REPLACEMENT, text)


def with_original_words(text: str, original: str) -> str:
    """Put back the bytes of each word that the model has repeated, unless two of the original's words look alike."""
    spellings: dict[str, set[str]] = {}
    for word in _WORD.findall(original):
        spellings.setdefault(as_shown(word), set()).add(word)
    certain = {shown: words.pop() for shown, words in spellings.items() if len(words) == 1}
    return _WORD.sub(lambda word: certain.get(word[0], word[0]), text)


def adds_characters(text: str, old: str) -> bool:
    """Whether it has any, other than ASCII, that the old text lacks."""
    return not set("".join(_NOT_ASCII.findall(text))) <= set("".join(_NOT_ASCII.findall(old)))


def with_original_bytes(text: str, original: str) -> str:
    """A model is shown U+FFFD for a byte that is not UTF-8. Where it repeats such a line, put the byte back."""
    if REPLACEMENT not in text or not surrogates(original):
        return text
    return _swap_lines(text, original, marked=re.compile(REPLACEMENT))


def as_the_editor_reads(disk: str, buffer: str) -> str:
    """Respell the lines that are not UTF-8 as the buffer has them, so that the two compare in any legacy encoding."""
    return _swap_lines(disk, buffer, marked=_SURROGATE) if surrogates(disk) else disk


def _swap_lines(text: str, source: str, marked: re.Pattern[str]) -> str:
    """Replace each marked line by a line of `source` that has the same ASCII in it, taking lookalikes in order."""
    spellings: dict[str, list[str]] = {}
    for line in source.split("\n"):
        if not line.isascii():
            spellings.setdefault(_NOT_ASCII.sub(REPLACEMENT, line), []).append(line)
    lines = text.split("\n")
    used: Counter[str] = Counter()
    for number, line in enumerate(lines):
        if not line.isascii():
            outline = _NOT_ASCII.sub(REPLACEMENT, line)
            if marked.search(line) and used[outline] < len(spellings.get(outline, ())):
                lines[number] = spellings[outline][used[outline]]
            used[outline] += 1
    return "\n".join(lines)
