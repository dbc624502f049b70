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
    """The lone surrogates in the text. In text from the disk, each stands for a byte that is not UTF-8."""
    return set() if text.isascii() else set(_SURROGATE.findall(text))


def without_new_surrogates(text: str, old: str) -> str:
    """The text with U+FFFD for each surrogate that the old text lacks, since those have no encoding."""
    for character in surrogates(text) - surrogates(old):
        text = text.replace(character, REPLACEMENT)
    return text


def as_shown(text: str) -> str:
    """The text as a model sees it, with U+FFFD for each byte that is not UTF-8. Every character keeps its place."""
    return _SURROGATE.sub(REPLACEMENT, text)


def adds_characters(text: str, old: str) -> bool:
    """Whether the text has a character outside ASCII that the old text lacks."""
    return not set("".join(_NOT_ASCII.findall(text))) <= set("".join(_NOT_ASCII.findall(old)))


def with_original_bytes(text: str, original: str) -> str:
    """Put back the bytes of each line of `original` that the text repeats as it was shown.

    Lines that look alike but differ in their bytes cannot be told apart, so they keep their U+FFFD.
    """
    if REPLACEMENT not in text or not surrogates(original):
        return text
    if text == as_shown(original):
        return original
    stored: dict[str, str] = {}
    for line in original.split("\n"):
        shown = as_shown(line)
        stored[shown] = line if stored.get(shown, line) == line else shown
    return "\n".join(stored.get(line, line) for line in text.split("\n"))


def as_the_editor_reads(disk: str, buffer: str) -> str:
    """Respell the disk's lines that are not UTF-8 as the buffer has them, so that the two can be compared.

    Only the editor knows the encoding. Lines pair up by the ASCII in them, and those that look alike, in order.
    """
    if not surrogates(disk):
        return disk
    spellings: dict[str, list[str]] = {}
    for line in buffer.split("\n"):
        if not line.isascii():
            spellings.setdefault(_NOT_ASCII.sub(REPLACEMENT, line), []).append(line)
    lines = disk.split("\n")
    used: Counter[str] = Counter()
    for number, line in enumerate(lines):
        if not line.isascii():
            outline = _NOT_ASCII.sub(REPLACEMENT, line)
            if surrogates(line) and used[outline] < len(spellings.get(outline, ())):
                lines[number] = spellings[outline][used[outline]]
            used[outline] += 1
    return "\n".join(lines)
