"""Taking the middle out of a long text. Pure."""

from acp_server.conversations.messages import BYTES_PER_TOKEN, tokens_in

HEAD_RATIO = 0.25  # the end of an output usually holds its verdict


def clip(text: str, characters: int, head_ratio: float = HEAD_RATIO, whereabouts: str = "") -> str:
    """At most so many of the text's characters, around a remark on the rest."""
    if len(text) <= characters:
        return text
    head = int(characters * head_ratio)
    remark = f"{len(text) - characters:,} of {len(text):,} characters left out. {whereabouts}".strip()
    return f"{text[:head]}\n[{remark}]\n{text[len(text) - (characters - head) :]}"


def characters_for(tokens: int, text: str) -> int:
    """How many of this text's characters make so many tokens."""
    whole = tokens_in(text)
    return max(0, len(text) * tokens // whole if whole else tokens * BYTES_PER_TOKEN)


def clip_to_tokens(text: str, tokens: int, head_ratio: float = HEAD_RATIO) -> str:
    return clip(text, characters_for(tokens, text), head_ratio)
