"""Keeping keys and tokens out of text that is logged, shown or sent to the model."""

import re

REDACTED = "[redacted]"
_SHORTEST_SECRET = 8
_KEY_SHAPES = re.compile(r"AIza[\w-]{30,}|AQ\.[\w.-]{30,}|ya29\.[\w.-]{20,}")


class Redactor:
    """Hides the secrets that it has been told of, and anything shaped like a Google key or token."""

    def __init__(self) -> None:
        self._known: set[str] = set()

    def learn(self, secret: str | None) -> None:
        if secret and len(secret) >= _SHORTEST_SECRET:
            self._known.add(secret)

    def hide_known(self, text: str) -> str:
        for secret in sorted(self._known, key=len, reverse=True):
            text = text.replace(secret, REDACTED)
        return text

    def hide(self, text: str) -> str:
        return _KEY_SHAPES.sub(REDACTED, self.hide_known(text))
