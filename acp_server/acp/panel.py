"""One session in the editor's agent panel: its updates, its dialogs and its requests."""

import dataclasses
import secrets
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import anyio

from acp_server.acp import pickers, render
from acp_server.acp.content import pieces_of
from acp_server.acp.editor import AcpTerminal, Channel
from acp_server.acp.handshake import Client
from acp_server.acp.params import Prompt
from acp_server.agent.events import CommandsChanged, Compacted, ControlsChanged, Event, Notice, Stop, TitleChanged
from acp_server.agent.replay import context_used
from acp_server.agent.resuming import remember_controls
from acp_server.agent.session import EmptyPromptError, Session, failure
from acp_server.agent.user import NoAnswerError, Option
from acp_server.base.display import Card
from acp_server.conversations.entries import Entry
from acp_server.models.errors import ModelError
from acp_server.rpc.errors import Code, RpcError
from acp_server.rpc.framing import Json

if TYPE_CHECKING:
    from acp_server.acp.changes import ChangesView

_ZED = "zed"
_REPEAT_AFTER_SECONDS = (0.5, 3)
_REPLAYED_AT_ONCE = 200  # updates, between which other sessions get their turn


class Panel:
    """The `User` of a session that an editor drives. It speaks v1; `v2.panel` overrides what differs."""

    present = True
    session: Session

    def __init__(self, channel: Channel, terminal: AcpTerminal | None, client: Client) -> None:
        self._channel, self._terminal, self._client = channel, terminal, client
        self.closing, self.closed = anyio.Event(), anyio.Event()
        self._renderer = render.Renderer(for_zed=client.name == _ZED)
        self._prompts_running = 0
        self._held_notices: list[Notice] = []
        self._announced = False
        self._is_just_reopened = False

    def attach(self, session: Session) -> None:
        self.session = session
        session.agent.conversation.listeners.append(self._on_logged)

    def _on_logged(self, entry: Entry) -> None:
        self._renderer.ids.logged(self.session.agent.conversation.place_of(entry), entry)

    def reopened(self) -> None:
        """Until the next prompt, an editor may send its pickers' defaults."""
        self._is_just_reopened = True

    def state(self) -> Json:
        agent = self.session.agent
        place = {"_meta": {"acp-server/worktree": str(agent.view.workspace.root)}} if agent.editor_folder else {}
        return pickers.state(agent.controls) | place

    async def replay(self) -> None:
        await self.session.stop()
        line = self.session.agent.conversation.line()
        await self._send_many(render.Renderer(for_zed=self._client.name == _ZED).history(line))

    async def _send_many(self, updates: Iterable[Json]) -> None:
        for count, update in enumerate(updates, 1):
            self._channel.update(update)
            if count % _REPLAYED_AT_ONCE == 0:
                await anyio.lowlevel.checkpoint()

    def announce(self) -> None:
        """Call once the editor has the session's id: it drops any update before that."""
        self._announced = True
        self.session.start()
        self.emit(CommandsChanged())
        conversation = self.session.agent.conversation
        if conversation.title:
            self.emit(TitleChanged(conversation.title))
        used = context_used(conversation, self.session.agent.controls.available_models)
        if used.used or used.dollars:
            self.emit(used)
        self._release_notices()

    async def repeat_commands(self) -> None:
        """Zed can miss the list that comes straight after a load's reply."""
        for pause in _REPEAT_AFTER_SECONDS:
            with anyio.move_on_after(pause):
                await self.closing.wait()
                return
            self.emit(CommandsChanged())

    def repeat_commands_if_unused(self) -> None:
        """A busy Zed can miss a new thread's list too. It lists the sessions once that thread is ready."""
        if self._client.name == _ZED and not self.session.agent.conversation.contents:
            self.emit(CommandsChanged())

    def cancel(self) -> None:
        self.session.cancel()

    async def close(self) -> None:
        await self.session.stop()
        self.closing.set()
        await self.closed.wait()

    def emit(self, event: Event) -> None:
        match event:
            case Notice(text) if not self._prompts_running:
                if self._announced and self._client.offers("session", "notices"):
                    self._send({"sessionUpdate": "notice", "severity": "warning", "title": text})
                else:
                    self._held_notices.append(event)  # JetBrains hides text that comes outside a turn
            case _ if not self._announced:
                pass
            case CommandsChanged():
                self._send(self._commands_update())
            case ControlsChanged():
                self._show_mode()
                self._show_options()
            case Compacted(summary):
                if self._client.offers("session", "compaction"):
                    self._send(render.compaction_update(secrets.token_hex(6), summary))
            case _:
                self._show(event)

    async def choose(self, card: Card, options: Sequence[Option]) -> Option | None:
        offered = [{"optionId": option.id, "name": option.label, "kind": _kind(option)} for option in options]
        answer = await self._ask("session/request_permission", {**self._question(card), "options": offered})
        match answer.get("outcome"):
            case {"outcome": "cancelled"}:
                return None
            case {"outcome": "selected", "optionId": chosen}:
                for option in options:
                    if option.id == chosen:
                        return dataclasses.replace(option, new_text=self._new_text(answer["outcome"], card))
        raise NoAnswerError("the editor chose none of the options")

    @property
    def can_fill(self) -> bool:
        return self._client.offers("elicitation", "form")

    async def fill(self, message: str, schema: Json) -> Json | None:
        if not (self.can_fill and self._announced):
            raise NoAnswerError("the editor cannot show a form")
        answer = await self._ask("elicitation/create", {"mode": "form", "message": message, "requestedSchema": schema})
        match answer.get("action"), answer.get("content") or {}:
            case "accept", dict(values):
                return values
            case "decline" | "cancel", _:
                return None
        raise NoAnswerError("the editor neither filled the form in nor declined it")

    async def write_clipboard(self, text: str) -> bool:
        if not self._client.offers("_meta", "acp-server/clipboard"):
            return False
        try:
            await self._channel.request("_acp-server/clipboard/write", {"text": text})
        except RpcError:
            return False
        return True

    async def prompt(self, request: Prompt) -> Json:
        pieces = pieces_of(request.prompt)
        self._prompts_running += 1
        self._is_just_reopened = False
        self._renderer.start_turn()
        try:
            self._release_notices()
            stop = await self.session.prompt(pieces, retry=request.is_retry)
            if self._terminal and stop is not Stop.CANCELLED:
                await self._terminal.release_finished()
            return {"stopReason": stop}
        except EmptyPromptError as error:
            raise RpcError(Code.INVALID_PARAMS, str(error)) from None
        except ModelError as error:
            # Only on request, since an editor may print an error's data after its message.
            data = render.ending(failure(error)) if self._client.offers("_meta", render.ENDING) else None
            raise RpcError(Code.INTERNAL_ERROR, str(error), data) from None
        finally:
            self._prompts_running -= 1

    def steer(self, request: Prompt) -> Json:
        try:
            return {"outcome": "injected" if self.session.steer(pieces_of(request.prompt)) else "promptRequired"}
        except EmptyPromptError as error:
            raise RpcError(Code.INVALID_PARAMS, str(error)) from None

    @cached_property
    def changes(self) -> "ChangesView":
        from acp_server.acp.changes import ChangesView

        return ChangesView(self.session, lambda: self._channel.notify("_acp-server/changes/updated", {}))

    def set_option(self, option: str, value: str) -> Json:
        """Each control has two pickers, an older and a newer, and a client may show both."""
        agent = self.session.agent
        pickers.choose(agent.controls, option, value, may_be_a_default=self._is_just_reopened)
        remember_controls(agent)
        if option == "mode":
            self._show_mode()
        self._show_options()
        return {"configOptions": self._options()}

    def _question(self, card: Card) -> Json:
        return {"toolCall": render.asked_call(card)}

    def _shows_only_an_excerpt(self, card: Card) -> bool:
        return render.is_too_long_to_show(card)

    def _new_text(self, outcome: Json, card: Card) -> str | None:
        match outcome.get("_meta"):
            case {"acp-server/newText": str()} if self._shows_only_an_excerpt(card):
                raise NoAnswerError("the editor altered an excerpt, which would replace the whole file")
            case {"acp-server/newText": str(text)}:
                return text
            case {"acp-server/newText": other} if other is not None:
                raise NoAnswerError("the editor's altered text is not a string")
        return None

    def _options(self) -> list[Json]:
        return pickers.config_options(self.session.agent.controls)

    def _commands_update(self) -> Json:
        return render.commands_update(self.session.agent.commands().values())

    async def _ask(self, method: str, params: Json) -> Json:
        try:
            return await self._channel.request(method, params)
        except RpcError as error:
            raise NoAnswerError(error.message) from None

    def _send(self, update: Json) -> None:
        self._channel.update(update)

    def _release_notices(self) -> None:
        held, self._held_notices = self._held_notices, []
        for notice in held:
            self.emit(notice)

    def _show(self, event: Event) -> None:
        for update in self._renderer.render(event):
            self._send(update)

    def _show_mode(self) -> None:
        self._send({"sessionUpdate": "current_mode_update", "currentModeId": self.session.agent.controls.mode})

    def _show_options(self) -> None:
        self._send({"sessionUpdate": "config_option_update", "configOptions": self._options()})


def _kind(option: Option) -> str:
    return f"{'allow' if option.allows else 'reject'}_{'always' if option.lasting else 'once'}"
