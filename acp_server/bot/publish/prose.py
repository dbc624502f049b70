"""A model's words as GitHub should show them: no HTML, no image, no disguised link, and nobody notified. Pure."""

import re

from markdown_it import MarkdownIt

from acp_server.base.markdown import fenced, inert

#: Opens the hidden comment that ends everything the bot posts. `harmless` text cannot forge one.
MARK = "<!-- acp-bot:"
_WORD_JOINER = "\u2060"


def mark(key: str) -> str:
    return f"{MARK}{key} -->"


def harmless(text: str) -> str:
    """Blocks of code are kept as they are."""
    lines, parts, done = re.split(r"\r\n?|\n", text), [], 0
    for token in MarkdownIt().parse(text):
        if token.type == "fence" and token.level == 0 and token.map:
            language = token.info if token.info.isalnum() else ""
            parts += [_prose("\n".join(lines[done : token.map[0]])), fenced(token.content, language)]
            done = token.map[1]
    return "\n\n".join(filter(None, [*parts, _prose("\n".join(lines[done:]))]))


def unmentioned(text: str) -> str:
    return re.sub(r"(?<![A-Za-z0-9])(@|&#0*64;|&#x0*40;|&commat;)", rf"\1{_WORD_JOINER}", text, flags=re.IGNORECASE)


def _prose(text: str) -> str:
    return unmentioned(inert(text.strip("\n")))
