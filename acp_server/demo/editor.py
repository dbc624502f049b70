"""The editor's side of ACP: one unsaved buffer, the dialogs, and the agent's updates shown as they come.

A write replaces the whole buffer. This editor merges nothing, so typing that survives was kept by the server.
"""

import re
import sys
from pathlib import Path

import anyio

from acp_server.base.private_files import write_atomically
from acp_server.config.files import read_text
from acp_server.demo import story
from acp_server.demo.screen import Screen, Speaker, Style
from acp_server.demo.story import Evidence
from acp_server.rpc.dispatch import Handler
from acp_server.rpc.errors import Code, RpcError
from acp_server.rpc.framing import Json

_FENCED = re.compile(r"(`{3,})\w*\n(.*)\n\1", re.DOTALL)


class Editor:
    def __init__(self, project: Path, screen: Screen, *, scripted: bool) -> None:
        self.project = project
        self.buffer = story.UNSAVED_TEXT
        self.evidence = Evidence()
        self._file = project / story.FILE_NAME
        self._screen = screen
        self._scripted = scripted
        self._calls: dict[str, Json] = {}
        self._message = ""
        self._dialog = anyio.Lock()
        write_atomically(self._file, story.SAVED_TEXT.encode())

    def handlers(self) -> dict[str, Handler]:
        return {
            "fs/read_text_file": self._read,
            "fs/write_text_file": self._write,
            "session/request_permission": self._request_permission,
            "session/update": self._update,
        }

    def show_message(self) -> None:
        """Show the text streamed so far. It is held until the agent moves on, so that it can be wrapped."""
        if self._message.strip():
            self._screen.say(Speaker.AGENT, self._message.strip())
        self._message = ""

    async def _read(self, params: Json) -> Json:
        path = self._inside_project(params["path"])
        text = self.buffer if path == self._file else read_text(path)
        if text is None:
            raise RpcError(Code.NOT_FOUND, f"{path} does not exist.")
        lines = text.splitlines(keepends=True)[(params.get("line") or 1) - 1 :]
        return {"content": "".join(lines[: params.get("limit")])}

    async def _write(self, params: Json) -> Json:
        path, text = self._inside_project(params["path"]), params["content"]
        if path == self._file:
            self.buffer = text
            self.evidence.written_texts.append(text)
            self.evidence.wrote_unasked |= not self.evidence.edit_allowed
        write_atomically(path, text.encode())  # real editors save on write too
        return {}

    def _inside_project(self, name: str) -> Path:
        path = Path(name).resolve()
        if not path.is_relative_to(self.project):
            raise RpcError(Code.NOT_FOUND, f"{path} is outside the project.")
        return path

    async def _update(self, params: Json) -> Json:
        match params["update"]:
            case {"sessionUpdate": "agent_message_chunk", "content": {"text": text}}:
                self._message += text
            case {"sessionUpdate": "tool_call" | "tool_call_update"} as update:
                self.show_message()
                call = self._merge(update)
                if update.get("status") in ("completed", "failed"):
                    self._show_result(call)
        return {}

    def _merge(self, update: Json) -> Json:
        call = self._calls.setdefault(update["toolCallId"], {"kind": "other", "title": "A tool", "content": []})
        call.update((key, value) for key, value in update.items() if value is not None)
        return call

    def _show_result(self, call: Json) -> None:
        text = _text_in(call)
        if call.get("declined"):
            return
        if call["kind"] == "execute":
            self.evidence.command_output += text
            self._screen.say(Speaker.AGENT, "Ran it:" if call["status"] == "completed" else "It failed:", Style.DIM)
            self._screen.output(text)
        elif call["status"] == "failed":
            self._screen.say(Speaker.AGENT, f"{call['title']}: failed", Style.RED)
            self._screen.output(text)
        elif call["kind"] == "edit":
            self._screen.say(Speaker.AGENT, "Applied the edit, through the editor.", Style.DIM)
        else:
            self._screen.say(Speaker.AGENT, call["title"], Style.DIM)

    async def _request_permission(self, params: Json) -> Json:
        async with self._dialog:
            self.show_message()
            call = self._merge(params["toolCall"])
            diffs = [item for item in call["content"] if item["type"] == "diff"]
            question = "Run this command?" if call["kind"] == "execute" else f"{call['title']}?"
            self._screen.say(Speaker.AGENT, question, Style.BOLD)
            # A short command is in the title alone. A longer one is whole in the card's text.
            self._screen.listing(_text_in(call), {})
            if call["kind"] == "execute" and call["title"] not in _text_in(call):
                self._screen.listing(call["title"], {})
            for diff in diffs:
                self._screen.diff(diff.get("oldText") or "", diff["newText"])
            if call["kind"] == "edit" and {Path(diff["path"]) for diff in diffs} == {self._file}:
                self._type_then_allow(diffs)
                allowed = True
            else:
                allowed = await self._decide()
        call["declined"] = not allowed
        self.evidence.command_declined |= call["kind"] == "execute" and not allowed
        return {"outcome": _choose(params["options"], "allow_once" if allowed else "reject_once")}

    def _type_then_allow(self, diffs: list[Json]) -> None:
        if not self.evidence.edit_allowed:
            self.evidence.diff_held_unsaved_line = story.UNSAVED_LINE in (diffs[0].get("oldText") or "")
            self.buffer += f"{story.TYPED_LINE}\n"
            self._screen.say(Speaker.YOU, f"With the dialog still open, you type at the end of {story.FILE_NAME}:")
            self._screen.listing(story.TYPED_LINE, {story.TYPED_LINE: "not in the agent's diff"})
        self._screen.say(Speaker.YOU, "Allow.")
        self.evidence.edit_allowed = True

    async def _decide(self) -> bool:
        """What a real model wants beyond the demo's own file is for a real person to allow."""
        if self._scripted:
            self._screen.say(Speaker.YOU, "Allow.")
            return True
        if not (sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()):
            self._screen.say(Speaker.EDITOR, "Declined: a real model is in charge, and there is no terminal to ask.")
            return False
        return await self._screen.ask("A real model wants this done on your machine. Allow it?")


def _text_in(call: Json) -> str:
    texts = (item["content"].get("text", "") for item in call["content"] if item["type"] == "content")
    return "\n".join(fenced[2] if (fenced := _FENCED.fullmatch(text.strip())) else text for text in texts)


def _choose(options: list[Json], kind: str) -> Json:
    chosen = next((option["optionId"] for option in options if option["kind"] == kind), None)
    return {"outcome": "selected", "optionId": chosen} if chosen else {"outcome": "cancelled"}
