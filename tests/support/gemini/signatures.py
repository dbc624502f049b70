"""Thought signatures: each is valid only unchanged, and only on the part that it was issued with."""

import base64
import itertools

SKIP_SIGNATURE = "skip_thought_signature_validator"
REVOKED = "Corrupted thought signature."


class Signatures:
    def __init__(self):
        self._issued = {}
        self._revoked = set()
        self._serial = itertools.count(1)

    def sign(self, parts, *, complete):
        """Sign as Gemini 3 does: the first call of a batch, or else an empty part that closes the answer."""
        parts = [dict(part) for part in parts]
        if not any("thoughtSignature" in part for part in parts):
            if calls := [part for part in parts if "functionCall" in part]:
                calls[0]["thoughtSignature"] = self.new_token()
            elif complete and any(part.get("text") and not part.get("thought") for part in parts):
                parts.append({"text": "", "thoughtSignature": self.new_token()})
        self.record(parts)
        return parts

    def record(self, parts):
        for part in parts:
            if "thoughtSignature" in part:
                self._issued[decode(part["thoughtSignature"])] = _substance(part)

    def new_token(self):
        # The leading bytes are not UTF-8 and encode to "+" and "/", as parts of real tokens do.
        tokens = (b"\xfb\xff\xbf token %d" % number for number in self._serial)
        return base64.b64encode(next(token for token in tokens if token not in self._issued)).decode()

    def revoke_all(self):
        self._revoked.update(self._issued)

    def fault(self, part):
        signature = decode(part["thoughtSignature"])
        if signature in (decode(SKIP_SIGNATURE), SKIP_SIGNATURE.encode()):
            return None
        if signature in self._revoked:
            return REVOKED
        if signature not in self._issued:
            return "Corrupted thought signature: this API did not issue it."
        if self._issued[signature] != _substance(part):
            return f"Corrupted thought signature: it was issued with another part, {self._issued[signature]}."
        return None


def decode(token):
    """Bytes fields may come in either base64 alphabet, with or without padding."""
    try:
        return base64.b64decode(token.replace("-", "+").replace("_", "/") + "==")
    except ValueError:
        return None


def _substance(part):
    if function := part.get("functionCall"):
        return {"name": function.get("name"), "args": function.get("args") or {}}
    return {key: value for key, value in part.items() if key != "thoughtSignature" and value}
