"""MCP's content blocks, as text and media for the model. Pure."""

import base64
import json
from collections.abc import Iterable

from acp_server.agent.tool import Result
from acp_server.base.display import Verbatim
from acp_server.base.media import MAX_MEDIA_BYTES, media_type
from acp_server.models.wire import Blob, Json

MAX_SHOWN = 4_000  # characters on a card


def tool_result(reply: Json) -> Result:
    blocks = list(reply.get("content", ()))
    if "structuredContent" in reply and not any(block["type"] == "text" for block in blocks):
        blocks.append({"type": "text", "text": json.dumps(reply["structuredContent"], ensure_ascii=False)})
    return result_of(blocks, failed=reply.get("isError", False))


def result_of(blocks: Iterable[Json], *, failed: bool = False) -> Result:
    media: list[Blob] = []
    text = "\n".join(_text_of(block, media) for block in blocks) or "(no output)"
    return Result(text, [shown(text)], media, failed)


def shown(text: str, language: str = "") -> Verbatim:
    return Verbatim(text if len(text) <= MAX_SHOWN else f"{text[:MAX_SHOWN]}\n…", language)


def _text_of(block: Json, media: list[Blob]) -> str:
    match block:
        case {"type": "text", "text": str(text)}:
            return text
        case {"type": "image" | "audio" as kind, "data": str(data)}:
            return _attach(data, kind, media)
        case {"type": "resource", "resource": {"uri": uri, "text": str(text)}}:
            return f"[{uri}]\n{text}"
        case {"type": "resource", "resource": {"uri": uri, "blob": str(data)}}:
            return _attach(data, uri, media, block["resource"].get("mimeType", ""))
        case {"type": "resource_link", "uri": uri}:
            return f"[Resource {block.get('name', '')}: {uri}] {block.get('description', '')}".rstrip()
    return f"[Content of type {block.get('type')}, left out]"


def _attach(encoded: str, label: str, media: list[Blob], claimed: str = "") -> str:
    try:
        data = base64.b64decode(encoded)
    except ValueError:
        return f"[{label}: left out, since it is not valid base64]"
    if claimed.startswith("text/") or claimed.endswith("json"):
        return f"[{label}]\n{data.decode(errors='replace')}"
    if not (mime := media_type(data)):
        return f"[{label}: {len(data)} bytes, left out, since the model does not take their format]"
    if len(data) + sum(len(blob["data"]) * 3 // 4 for blob in media) > MAX_MEDIA_BYTES:
        return f"[{label}: left out, since a result holds at most {MAX_MEDIA_BYTES >> 20} MB of media]"
    media.append({"mimeType": mime, "data": base64.b64encode(data).decode()})
    return f"[{label}: {mime}, attached]"
