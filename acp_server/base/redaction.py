"""Keeping keys and tokens out of text that is logged, shown or sent to the model."""

import re
from collections.abc import Container, Iterable

REDACTED = "[redacted]"
SHORTEST_SECRET = 8
_KEY_SHAPES = re.compile(r"AIza[\w-]{30,}|AQ\.[\w.-]{30,}|ya29\.[\w.-]{20,}")


class Redactor:
    """Hides the secrets that it has been told of, and anything shaped like a Google key or token."""

    def __init__(self) -> None:
        self._own: set[str] = set()
        self._known: list[str] = []  # the longest first. Replaced and never changed, since threads read it
        self._labelled: dict[str, str] = {}  # a label with its secret, and the label alone. Replaced likewise

    def learn(self, *secrets: str | None) -> None:
        """The agent's own, which nobody is ever shown."""
        own = [secret for secret in secrets if secret and len(secret) >= SHORTEST_SECRET]
        self._own.update(own)
        self.learn_from_files(own)

    def learn_from_files(self, secrets: Iterable[str]) -> None:
        """The user's, which they may choose to show."""
        if new := {secret for secret in secrets if len(secret) >= SHORTEST_SECRET}.difference(self._known):
            self._known = sorted([*self._known, *new], key=len, reverse=True)

    def learn_labelled(self, pairs: Iterable[tuple[str, str]]) -> None:
        """Secrets that could be any word, each with the text that it follows. They are hidden only there."""
        self._labelled = self._labelled | {label + secret: label for label, secret in pairs}

    def holds_own(self, text: str) -> bool:
        return any(secret in text for secret in tuple(self._own))

    def found_in(self, text: str) -> set[str]:
        return {secret for secret in (*self._known, *self._labelled) if secret in text}

    def hide_known(self, text: str, but: Container[str] = ()) -> str:
        """`but` spares none of the agent's own."""
        for secret in self._known:
            if secret in text and (secret not in but or secret in self._own):
                text = text.replace(secret, REDACTED)
        for whole, label in self._labelled.items():
            if whole in text and whole not in but:
                text = (label + REDACTED).join(re.split(rf"{re.escape(whole)}(?!\w)", text))
        return text

    def hide(self, text: str) -> str:
        return _KEY_SHAPES.sub(REDACTED, self.hide_known(text))
