"""The errors that cross the wire, in either direction."""

from enum import IntEnum

from acp_server.base.errors import first_cause


class Code(IntEnum):
    PARSE_ERROR = -32700
    INVALID_REQUEST = -32600
    METHOD_NOT_FOUND = -32601
    INVALID_PARAMS = -32602
    INTERNAL_ERROR = -32603
    CANCELLED = -32800
    AUTH_REQUIRED = -32000
    NOT_FOUND = -32002


class RpcError(Exception):
    def __init__(self, code: int, message: str, data: object = None) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.data = data


def unexpected(error: BaseException) -> RpcError:
    """An internal error for the peer, without the cause's text, which could hold a secret."""
    cause = type(first_cause(error)).__name__
    return RpcError(Code.INTERNAL_ERROR, f"Internal error ({cause}). The log has more, and `/about` says where it is.")
