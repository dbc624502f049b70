"""One session in the editor's agent panel: its updates, its dialogs and its requests."""

from collections.abc import Sequence

from acp_server.acp import render
from acp_server.acp.content import pieces_of
from acp_server.acp.editor import AcpTerminal, Channel
from acp_server.acp.params import Prompt
from acp_server.agent.events import CommandsChanged, ControlsChanged, Event, Notice, Stop
from acp_server.agent.session import EmptyPromptError, Session
from acp_server.agent.user import NoAnswerError, Option
from acp_server.config.files import ConfigError
from acp_server.conversations.display import Card
from acp_server.models.errors import ModelError
from acp_server.policy.modes import Mode
from acp_server.rpc.errors import Code, RpcError
from acp_server.rpc.framing import Json


class Panel:
    """The `User` of a session that an editor drives."""

    present = True
    session: Session

    def __init__(self, channel: Channel, terminal: AcpTerminal | None) -> None:
        self._channel, self._terminal = channel, terminal
        self._renderer = render.Renderer()
        self._prompts_running = 0
        self._held_notices: list[Notice] = []
        self._announced = False

    def attach(self, session: Session) -> None:
        self.session = session
        self._channel.session_id = session.id

    def state(self) -> Json:
        controls = self.session.agent.controls
        return {"modes": render.modes(controls.mode, controls.barred)}

    def announce(self) -> None:
        """Call once the editor has the session's id: it drops any update before that."""
        self._announced = True
        self.emit(CommandsChanged())

    def emit(self, event: Event) -> None:
        match event:
            case Notice() if not self._prompts_running:
                self._held_notices.append(event)  # JetBrains hides text that comes outside a turn
            case _ if not self._announced:
                pass
            case CommandsChanged():
                self._channel.update(render.commands_update(self.session.agent.commands().values()))
            case ControlsChanged():
                mode = self.session.agent.controls.mode
                self._channel.update({"sessionUpdate": "current_mode_update", "currentModeId": mode})
            case _:
                for update in self._renderer.render(event):
                    self._channel.update(update)

    async def choose(self, card: Card, options: Sequence[Option]) -> Option | None:
        offered = [{"optionId": option.id, "name": option.label, "kind": _kind(option)} for option in options]
        question = {"toolCall": {**render.tool_call(card), "status": "pending"}, "options": offered}
        try:
            answer = await self._channel.request("session/request_permission", question)
        except RpcError as error:
            raise NoAnswerError(error.message) from None
        match answer.get("outcome"):
            case {"outcome": "cancelled"}:
                return None
            case {"outcome": "selected", "optionId": chosen}:
                for option in options:
                    if option.id == chosen:
                        return option
        raise NoAnswerError("the editor chose none of the options")

    async def prompt(self, request: Prompt) -> Json:
        pieces = pieces_of(request.prompt)
        self._prompts_running += 1
        self._renderer.start_turn()
        try:
            while self._held_notices:
                self.emit(self._held_notices.pop(0))
            stop = await self.session.prompt(pieces)
            if self._terminal and stop is not Stop.CANCELLED:
                await self._terminal.release_finished()
            return {"stopReason": stop}
        except EmptyPromptError as error:
            raise RpcError(Code.INVALID_PARAMS, str(error)) from None
        except ModelError as error:
            raise RpcError(Code.INTERNAL_ERROR, str(error)) from None
        finally:
            self._prompts_running -= 1

    def set_mode(self, name: str) -> None:
        try:
            self.session.agent.controls.choose_mode(Mode(name))
        except ConfigError as error:
            raise RpcError(Code.INVALID_PARAMS, str(error)) from None
        except ValueError:
            raise RpcError(Code.INVALID_PARAMS, f"There is no mode {name[:100]!r}. Use {', '.join(Mode)}.") from None


def _kind(option: Option) -> str:
    return f"{'allow' if option.allows else 'reject'}_{'always' if option.lasting else 'once'}"
