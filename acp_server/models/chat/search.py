"""OpenRouter's own web search, in place of Gemini's. Pure."""

from acp_server.models.event_fields import field_of
from acp_server.models.wire import Json

SEARCH_TOOL = {"type": "openrouter:web_search"}


class CitedPages:
    """The pages that one reply cites. Their offsets in the text are often 0, so only the list is kept."""

    def __init__(self) -> None:
        self._titles: dict[str, str] = {}

    def add(self, delta: Json) -> None:
        for note in field_of(delta, "annotations", list):
            page = field_of(note, "url_citation", dict)
            if url := field_of(page, "url", str):
                self._titles.setdefault(url, field_of(page, "title", str))

    def grounding(self) -> Json:
        """What to add to the last candidate."""
        pages = [{"web": {"uri": url, "title": title}} for url, title in self._titles.items()]
        return {"groundingMetadata": {"groundingChunks": pages}} if pages else {}
