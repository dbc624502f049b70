"""The card of a change that goes to a draft.

An editor takes a card's diff, kind and locations for a change to the real file: it lists the file as modified, offers
to revert it, or opens it. So this card has none of the three, and shows the change as text.
"""

from dataclasses import replace

from acp_server.base.display import Block, Card, Diff, Kind, Markdown, Verbatim
from acp_server.workspace.draft.patches import hunks
from acp_server.workspace.workspace import Workspace

MAX_DIFF_CHARACTERS = 50_000
_CHANGING = (Kind.EDIT, Kind.MOVE, Kind.DELETE)


def as_drafted(card: Card, workspace: Workspace) -> Card:
    """The same card, if it changes no file or a real one."""
    if card.kind is Kind.EXECUTE and workspace.draft:
        return replace(card, in_draft=True)
    covers = workspace.draft_for if card.kind is Kind.EDIT else workspace.draft_for_entry
    if card.kind not in _CHANGING or not card.locations or not all(covers(each.path) for each in card.locations):
        return card
    blocks = [shown for block in card.blocks for shown in _as_text(block)]
    return replace(card, kind=Kind.OTHER, title=f"Draft: {card.title}", locations=(), blocks=blocks)


def _as_text(block: Block) -> list[Block]:
    if not isinstance(block, Diff):
        return [block]
    text = hunks(block.old or "", block.new)
    shown: list[Block] = [Verbatim(text[:MAX_DIFF_CHARACTERS], "diff")] if text else []
    return shown + ([Markdown("`/diff` shows the rest.")] if len(text) > MAX_DIFF_CHARACTERS else [])
