"""A reply's reasoning and signatures, kept in the fields that they came in, to go back in the same. Pure."""

from acp_server.models.wire import Json

_TEXTS = ("text", "summary")


class ReasoningRecord:
    """Gathers the `data` of a reply's opaque part.

    It has `fields` for the assistant's message, `thinking` for a piece of its content, `tagged` for a `<think>` block,
    and `calls` with the fields of each call.
    """

    def __init__(self) -> None:
        self._texts: dict[str, list[str]] = {}
        self._details: list[Json] = []
        self._extra: Json = {}

    def add_text(self, name: str, text: str) -> None:
        self._texts.setdefault(name, []).append(text)

    def add_delta(self, delta: Json) -> None:
        for name in ("reasoning_content", "reasoning"):
            if isinstance(text := delta.get(name), str) and (text or name == "reasoning_content"):
                self.add_text(name, text)
                break  # some servers send the same words in both
        details = delta.get("reasoning_details")
        for detail in details if isinstance(details, list) else ():
            if isinstance(detail, dict):
                self._add_detail(detail)
        if isinstance(extra := delta.get("extra_content"), dict):
            self._extra |= extra

    def data(self, calls: list[Json]) -> Json:
        """Empty if there is nothing to send back."""
        fields: Json = {name: "".join(pieces) for name, pieces in self._texts.items()}
        data = {name: text for name in ("thinking", "tagged") if (text := fields.pop(name, ""))}
        if self._details:
            fields.pop("reasoning", None)  # the details hold the same words
            fields["reasoning_details"] = self._details
        if self._extra:
            fields["extra_content"] = self._extra
        if fields or data or any("extra_content" in call for call in calls):
            return data | {"fields": fields, "calls": calls}
        return {}

    def _add_detail(self, detail: Json) -> None:
        """OpenRouter streams a block in pieces, with its signature last, and takes it back only whole."""
        last = self._details[-1] if self._details else {}
        is_same_block = all(last.get(key) == detail.get(key) for key in ("type", "index"))
        if not (last and is_same_block) or "data" in detail or last.get("signature"):
            self._details.append(dict(detail))
            return
        for key, value in detail.items():
            if key in _TEXTS and isinstance(value, str) and isinstance(last.get(key), str):
                last[key] += value
            elif value:
                last[key] = value
