"""One prompt, from its arrival to the end of its turn. v2 answers it as soon as it is in the conversation."""

from collections.abc import Sequence

import anyio

from acp_server.agent.prompt import Piece
from acp_server.rpc.errors import Code, RpcError


class Submission:
    def __init__(self, pieces: Sequence[Piece]) -> None:
        if all(isinstance(piece, str) and not piece.strip() for piece in pieces):
            raise RpcError(Code.INVALID_PARAMS, "The prompt is empty.")
        self.pieces = pieces
        self.scope = anyio.CancelScope()
        self._settled = anyio.Event()
        self._outcome: str | RpcError = ""

    @property
    def waiting(self) -> bool:
        return not self._settled.is_set()

    @property
    def refused(self) -> bool:
        return isinstance(self._outcome, RpcError)

    def settle(self, outcome: str | RpcError) -> None:
        """With its message's id, or with why it has none. Only the first outcome counts."""
        if self.waiting:
            self._outcome = outcome
            self._settled.set()

    async def message_id(self) -> str:
        """If the request is withdrawn before there is one, the turn is cancelled."""
        try:
            await self._settled.wait()
        finally:
            if self.waiting:
                self.scope.cancel()
        if isinstance(self._outcome, RpcError):
            raise self._outcome
        return self._outcome
