"""Marking text that other people wrote, and reading a verdict that such text cannot supply. Pure."""

import html
import re

from markdown_it import MarkdownIt

APPROVED = "[APPROVED]"
_VERDICT_BRACKET = re.compile(r"\[(?=\s*(APPROVED|REJECTED))", re.IGNORECASE)


def wrap(text: str, limit: int | None = None) -> str:
    """With every `<` escaped, no spelling of the closing tag is left, nor of any other tag."""
    safe = _VERDICT_BRACKET.sub("&#91;", html.escape(text, quote=False).replace("&gt;", ">"))
    safe = safe.encode(errors="replace").decode()  # JSON can carry half a surrogate pair
    return f"<untrusted_context>\n{clipped(safe, limit) if limit else safe}\n</untrusted_context>"


def clipped(text: str, limit: int) -> str:
    ending = " (cut short)"
    return text if len(text) <= limit else text[: limit - len(ending)] + ending


def approves(answer: str) -> bool:
    """Only if the one verdict is a last paragraph of its own: not in a quotation, a list, code or a tag."""
    in_tag = answer.rfind("<untrusted_context") > answer.rfind("</untrusted_context")
    if in_tag or _VERDICT_BRACKET.findall(answer) != ["APPROVED"]:
        return False
    ending = [(token.type, token.content) for token in MarkdownIt().parse(answer)[-2:]]
    return ending == [("inline", APPROVED), ("paragraph_close", "")]
