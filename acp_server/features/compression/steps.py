"""What to take out of a history, and when. Pure.

Each step leaves the history alone until it has much to gain, since any change ends the prefix that the API has cached.
"""

from collections.abc import Iterator, Sequence

from acp_server.base.values import value_type
from acp_server.config.sections.context_management import OutputMasking
from acp_server.conversations.history import History
from acp_server.conversations.messages import Message, Source, tokens_in
from acp_server.features.compression.budget import Budget, Managed
from acp_server.features.compression.clipping import HEAD_RATIO
from acp_server.models.wire import Blob

FULL = 0.95  # of the window: an estimate this high may be an overflow
_NEAR = 0.8  # of the size at which a summary is due
_KEPT_SHARE = 0.3  # of the history, after a summary
_GROWTH_BETWEEN_SUMMARIES = 1.25
_MASKED_PER_PROTECTED = 3
_GLIMPSE_TOKENS = 100  # what is left of a masked output
_REMARK_TOKENS = 100  # room for the words that say where the rest is


@value_type
class Clip:
    exchange: int
    text: str
    tokens: int  # to keep
    head_ratio: float = HEAD_RATIO


@value_type
class Degrade:
    exchange: int
    blob: Blob


Loss = Clip | Degrade


def mask(history: History, masking: OutputMasking, *, is_pressing: bool = True) -> list[Loss]:
    """Old tool output and media, once enough of it lies behind the protected part.

    The provider reads the protected part again at full price. So unless room `is_pressing`, far more than that must go.
    """
    protection, least = masking.protection_threshold_tokens, masking.min_prunable_threshold_tokens
    if not is_pressing:
        least = max(least, protection * _MASKED_PER_PROTECTED)
    if history.bulk <= max(protection, least):
        return []
    task = next((message for message in reversed(history.messages) if message.source is Source.PROMPT), None)
    old, newer = [], 0
    for message in reversed([message for message in history.messages if message.bulk and message is not task]):
        if newer >= protection and not (masking.protect_latest_turn and message.exchange >= history.replies):
            old.append(message)
        newer += message.bulk
    if sum(message.bulk for message in old) < least:
        return []
    outputs = [Clip(m.exchange, text, _GLIMPSE_TOKENS, 0.5) for m in old for text in m.bulky_results()]
    return [*outputs, *degrade(old)]


def degrade(messages: Sequence[Message]) -> list[Loss]:
    return [Degrade(message.exchange, blob) for message in messages for blob in message.media()]


def limit_messages(history: History, managed: Managed) -> list[Loss]:
    """Messages in the retained part have the higher of the two limits."""
    limits, newer = managed.messages, 0
    losses: list[Loss] = []
    for message in reversed(history.messages):
        limit = limits.retained_max_tokens if newer <= managed.window.retained_tokens else limits.normal_max_tokens
        if message.tokens > limit and message.source is not Source.SUMMARY:
            losses += squeeze(message, limit, limits.normalization_head_ratio)
        newer += min(message.tokens, limit)
    return losses


def squeeze(message: Message, tokens: int, head_ratio: float = HEAD_RATIO) -> Iterator[Clip]:
    """Short texts stay whole, and long ones share what is left. A text that was clipped to fit is not clipped again."""
    texts = sorted(message.texts(), key=tokens_in)
    for index, text in enumerate(texts):
        share, size = max(tokens, 0) // (len(texts) - index), tokens_in(text)
        if size > max(share, _GLIMPSE_TOKENS + 2 * _REMARK_TOKENS):
            yield Clip(message.exchange, text, max(share - _REMARK_TOKENS, _GLIMPSE_TOKENS), head_ratio)
        tokens -= min(size, share)


def tokens_to_keep(history: History, size: int, window: int, budget: Budget) -> int | None:
    """How much of the history a summary should leave, or None while none is due. `size` is the whole request's."""
    # Where the last summary could not get below the mark, another at every step would gain nothing.
    settled = history.size_after_summary
    if history.summary and size < FULL * window and (not settled or size < settled * _GROWTH_BETWEEN_SUMMARIES):
        return None
    if size >= min(budget.threshold, FULL) * window:
        return int(history.tokens * _KEPT_SHARE)
    if budget.managed and history.tokens > budget.managed.window.max_tokens:
        return budget.managed.window.retained_tokens
    return None


def is_near(history: History, size: int, window: int, budget: Budget) -> bool:
    """Whether a summary will soon be due, or is."""
    if budget.managed and history.tokens > _NEAR * budget.managed.window.max_tokens:
        return True
    return size >= _NEAR * min(budget.threshold, FULL) * window


def tokens_to_keep_early(history: History, size: int, window: int, budget: Budget) -> int | None:
    """As `tokens_to_keep`, for a summary that is prepared ahead. It leaves less, since more is yet to come."""
    settled = history.size_after_summary
    if history.summary and (not settled or size < settled * (1 + _GROWTH_BETWEEN_SUMMARIES) / 2):
        return None
    if not is_near(history, size, window, budget):
        return None
    return budget.managed.window.retained_tokens if budget.managed else int(history.tokens * _KEPT_SHARE / 2)


def last_to_drop(history: History, keep: int) -> int:
    """The exchange after which at most `keep` tokens follow, or 0. Results that the model has yet to see stay."""
    unseen = history.messages[-1].source is Source.RESULTS
    for message in reversed(history.messages):
        keep -= message.tokens
        if keep < 0:
            through = min(message.exchange, history.replies - unseen)
            return through if any(0 < older.exchange <= through for older in history.messages[:2]) else 0
    return 0


def unanswered(history: History) -> list[Message]:
    """What the user has just sent, which no summary can stand in for."""
    start = len(history.messages)
    while start and history.messages[start - 1].exchange > history.replies:
        start -= 1
    return history.messages[start:]
