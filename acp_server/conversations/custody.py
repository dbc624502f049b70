"""Whose a conversation is, as its log says. A rewind changes nothing here, since it can be undone. Pure."""

import itertools
from collections.abc import Iterable, Sequence

from acp_server.conversations.entries import Controlled, Entrusted, Entry, Replied
from acp_server.models.catalog import GOOGLE_PATHS
from acp_server.models.custody import GEMINI, UNKNOWN, Custody, Extent


def custody_in(entries: Sequence[Entry], *, may_be_own: bool = True) -> Custody:
    """Without `may_be_own`, a `NAME/MODEL` in a log that names no provider is taken for a gateway's."""
    earlier = itertools.takewhile(lambda entry: not isinstance(entry, Entrusted), entries)
    custody = Custody(_implied_owner(earlier, may_be_own))
    for entry in entries:
        if isinstance(entry, Entrusted):
            custody = custody.granting(entry.provider, entry.extent)
    return custody


def as_entries(custody: Custody) -> list[Entry]:
    if custody.owner is None:
        return []
    return [Entrusted(custody.owner, Extent.OWNER), *(Entrusted(*share) for share in sorted(custody.shared))]


def _implied_owner(entries: Iterable[Entry], may_be_own: bool) -> str | None:
    """The owner of an older or imported log: the provider that last answered, or the user's own if chosen since."""
    owner, not_own = None, ""
    for entry in entries:
        match entry:
            case Controlled(model=model, own_model=True):
                owner, not_own = _named_in(model) or (owner if owner != GEMINI else None) or UNKNOWN, ""
            case Controlled(model=model):
                not_own = model
            case Replied(model=model):
                owner = (may_be_own and model != not_own and _named_in(model)) or GEMINI
    return owner


def _named_in(model: str) -> str:
    return model.partition("/")[0] if "/" in model and not model.startswith(GOOGLE_PATHS) else ""
