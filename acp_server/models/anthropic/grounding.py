"""What the API's own search found, in the form of Gemini's metadata. Pure."""

from acp_server.models.wire import Json


class Grounding:
    def __init__(self) -> None:
        self.end = 0  # of the answer so far, in bytes of UTF-8
        self._queries: list[str] = []
        self._found: dict[str, str] = {}  # titles by URL
        self._cited: dict[str, str] = {}
        self._supports: list[Json] = []

    def advance(self, text: str) -> None:
        self.end += len(text.encode("utf-8", "surrogatepass"))

    def note(self, block: Json) -> None:
        """Take in a block that has just ended."""
        match block:
            case {"type": "server_tool_use", "name": "web_search", "input": {"query": str(query)}}:
                self._queries.append(query)
            case {"type": "web_search_tool_result", "content": list(results)}:
                self._found |= _titles(results)
            case {"type": "text", "citations": list(citations)} if titles := _titles(citations):
                self._cited |= titles
                indices = [list(self._cited).index(url) for url in titles]
                self._supports.append({"segment": {"endIndex": self.end}, "groundingChunkIndices": indices})

    def metadata(self) -> Json:
        """The fields of a candidate. The sources are those that the answer cites, or else all that were found."""
        if not (self._queries or self._found):
            return {}
        sources = [{"web": {"uri": url, "title": title}} for url, title in (self._cited or self._found).items()]
        found = {"webSearchQueries": self._queries, "groundingChunks": sources, "groundingSupports": self._supports}
        return {"groundingMetadata": found}


def _titles(sources: list[Json]) -> dict[str, str]:
    return {source["url"]: source.get("title") or source["url"] for source in sources if source.get("url")}
