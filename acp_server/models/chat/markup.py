"""Tells markup that a model means from markup that it only quotes. Pure."""

import re

_FENCE = re.compile(r"^\s*(?:[-*+] +|\d+\. +)?(`{3,}|~{3,})([^`\n]*)$", re.MULTILINE)
_CODE_SPAN = re.compile(r"(`+).+?\1")


def is_quoted(before: str) -> bool:
    """Whether what follows this text is in a code fence, a code span, a block quote or quotation marks."""
    opening = ""
    for fence, rest in _FENCE.findall(before):
        if not opening:
            opening = fence
        elif fence.startswith(opening) and not rest.strip():
            opening = ""
    line = before.rpartition("\n")[2]
    opens_marks = re.search(r"""(^|[\s(=])["'“]$""", line[-2:])
    return bool(opening or opens_marks or "`" in _CODE_SPAN.sub("", line) or line.lstrip().startswith("> "))
