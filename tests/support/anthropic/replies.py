"""A reply is a list of blocks, perhaps followed by an unusual end. This has their makers, and their events."""

import json

REDACTED_THINKING = {"type": "redacted_thinking"}
BROKEN_OFF = {"type": "end", "events": []}
USAGE = {"input_tokens": 100, "cache_read_input_tokens": 600, "cache_creation_input_tokens": 200, "output_tokens": 1}
_STREAMED = {"text": ("text",), "thinking": ("thinking", "signature")}


def text(words, *cited):
    citations = [{"type": "web_search_result_location", "url": url, "title": f"About {url}"} for url in cited]
    return {"type": "text", "text": words} | ({"citations": citations} if cited else {})


def thinking(words):
    """It is signed when it is sent, and left out if the request did not ask for thinking."""
    return {"type": "thinking", "thinking": words}


def tool_use(name, arguments):
    """Arguments given as a string are sent as they are."""
    return {"type": "tool_use", "name": name, "input": arguments, "caller": {"type": "direct"}}


def search(query, *urls):
    results = [{"type": "web_search_result", "url": url, "title": url, "encrypted_content": "c2VhbGVk"} for url in urls]
    call = {"type": "server_tool_use", "id": f"srvtoolu_{query.encode().hex()}", "name": "web_search"}
    found = {"type": "web_search_tool_result", "tool_use_id": call["id"], "content": results}
    return [call | {"input": {"query": query}}, found]


def stop(reason):
    usage = {"output_tokens": 30, "output_tokens_details": {"thinking_tokens": 20}}
    last = {"type": "message_delta", "delta": {"stop_reason": reason, "stop_sequence": None}, "usage": usage}
    return {"type": "end", "events": [last, {"type": "message_stop"}]}


def stream_error(kind, message):
    return {"type": "end", "events": [{"type": "error", "error": {"type": kind, "message": message}}]}


def failure(status, kind, message, **headers):
    """A whole reply, in place of a list."""
    return (
        status,
        {"type": kind, "message": message},
        {name.replace("_", "-"): value for name, value in headers.items()},
    )


def events_of(blocks, end=None):
    end = end or stop("tool_use" if any(block["type"] == "tool_use" for block in blocks) else "end_turn")
    yield {"type": "message_start", "message": {"role": "assistant", "content": [], "usage": USAGE}}
    for index, block in enumerate(blocks):
        start, deltas = _in_pieces(block)
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield {"type": "ping"}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    yield from end["events"]


def _in_pieces(block):
    if "input" in block:
        whole = block["input"] if isinstance(block["input"], str) else json.dumps(block["input"] or "").strip('"')
        pieces = ("", whole[:5], whole[5:])
        return block | {"input": {}}, [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
    keys = _STREAMED.get(block["type"], ())
    deltas = [{"type": "citations_delta", "citation": citation} for citation in block.get("citations") or ()]
    for key in keys:
        pieces = (block[key],) if key == "signature" else (block[key][:5], block[key][5:])
        deltas += [{"type": f"{key}_delta", key: piece} for piece in pieces if piece]
    return block | dict.fromkeys(keys, "") | ({"citations": []} if block.get("citations") else {}), deltas
