"""Commands and their output, made fit to read. Pure."""

import re

_LABEL_LENGTH = 200
ESCAPE_SEQUENCE = r"\x1b(\[[0-?]*[ -/]*[@-~]|[\]PX^_][^\x07\x1b\n]*(\x07|\x1b\\)|[ -/]*[0-~])"
_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f]"
_CURLY_QUOTES = str.maketrans(
    "'\"`", "\N{RIGHT SINGLE QUOTATION MARK}\N{RIGHT DOUBLE QUOTATION MARK}\N{LEFT SINGLE QUOTATION MARK}"
)


def readable(output: bytes) -> str:
    """What a terminal would leave on the screen, without colour; or a remark, if it is not text."""
    text = re.sub(ESCAPE_SEQUENCE, "", output.decode(errors="replace"))
    # A progress bar redraws its line after a carriage return.
    text = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
    text, controls = re.subn(_CONTROL, "\N{REPLACEMENT CHARACTER}", text.replace("\a", ""))
    if controls > 16 and text.count("\N{REPLACEMENT CHARACTER}") > len(text) * 0.3:
        # Text often surrounds it, such as an error after the data.
        return re.sub(r"(?s)\ufffd.*\ufffd", "[binary data]", text)
    return text


def spelled_out(text: str) -> str:
    """One line, with escapes for what cannot be printed: a name could otherwise hide text, or pass for two."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def visible(command: str) -> str:
    """With every character that could hide or reorder text spelled out, so that what is approved is what runs."""
    return "".join(c if c.isprintable() or c in "\n\t" else c.encode("unicode_escape").decode() for c in command)


def one_line(command: str) -> str:
    lines = [" ".join(line.split()) for line in visible(command).split("\n")]
    line = " \N{PILCROW SIGN} ".join(filter(None, lines))
    return line if len(line) <= _LABEL_LENGTH else line[: _LABEL_LENGTH - 1] + "\N{HORIZONTAL ELLIPSIS}"


def inert_label(command: str) -> str:
    """Reads as the command, yet a shell runs none of it: bare it is a comment, and quoted it starts nothing."""
    return "# " + re.sub(r"\$(?=[({\[])", "$ ", one_line(command).translate(_CURLY_QUOTES))
