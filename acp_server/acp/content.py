"""ACP's content blocks as the pieces of a prompt. Pure."""

import base64
import binascii
import contextlib
from collections.abc import Sequence

from acp_server.acp.params import ContentBlock, LinkBlock, MediaBlock, Resource, ResourceBlock, TextBlock
from acp_server.agent.prompt import Media, Piece, Quoted
from acp_server.conversations.entries import Link
from acp_server.rpc.errors import Code, RpcError

_MEDIA_TYPES = ("image/", "audio/", "video/", "application/pdf")


def pieces_of(blocks: Sequence[ContentBlock]) -> list[Piece]:
    return [_piece(block) for block in blocks]


def _piece(block: ContentBlock) -> Piece:
    match block:
        case TextBlock():
            return block.text
        case MediaBlock():
            return _media(block.mime_type, block.data)
        case LinkBlock():
            return Link(block.uri, block.name or block.uri)
        case ResourceBlock():
            return _embedded(block.resource)


def _embedded(resource: Resource) -> Piece:
    if resource.text is not None:
        return Quoted(resource.uri, resource.text)
    if resource.blob and resource.mime_type and resource.mime_type.startswith(_MEDIA_TYPES):
        return _media(resource.mime_type, resource.blob)
    with contextlib.suppress(ValueError):
        if (text := base64.b64decode(resource.blob or "").decode("utf-8-sig")) and "\0" not in text:
            return Quoted(resource.uri, text)
    return Link(resource.uri, resource.uri)  # the model takes no other bytes, but it may be a file that we can read


def _media(mime_type: str, data: str) -> Media:
    data = "".join(data.split())
    try:
        if base64.b64decode(data, validate=True):
            return Media(mime_type, data)
    except (binascii.Error, ValueError):
        pass
    raise RpcError(Code.INVALID_PARAMS, f"The attached {mime_type[:100]} is empty, or is not valid base64.")
