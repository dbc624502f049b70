"""`/clear`, `/chat`, `/resume` and `/export-session`. The session keeps its id, and no file is put back."""

import hashlib
import itertools
import json
import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from anyio.to_thread import run_sync

from acp_server import NAME
from acp_server.agent.agent import Agent
from acp_server.agent.gate import run_call
from acp_server.agent.plugin import Command, CommandError, Plugin
from acp_server.agent.replay import context_used
from acp_server.agent.resuming import close_interrupted_calls, recall_files
from acp_server.agent.user import Option, ask
from acp_server.base.markdown import code, inert, table
from acp_server.conversations.checkpoints import Checkpoint
from acp_server.conversations.conversation import Conversation, as_entries, custody_in
from acp_server.conversations.entries import Controlled, Entrusted, Entry, Prompted, Replied, Rewound, Spent, Titled
from acp_server.conversations.sendable import valid_unicode
from acp_server.conversations.sharing import as_markdown
from acp_server.conversations.store import Listing, Store, without_its_draft
from acp_server.models.wire import text_in
from acp_server.workspace.view import View

MAX_TAG_LENGTH = 100
MOST_LISTED = 20
_PREVIOUS = "previous"
_VERBS = "save TAG | list | resume TAG | delete TAG | share [FILE]"


class Chats(Plugin):
    def __init__(self, store: Store, root: Path, has_providers: Callable[[], bool] = lambda: True) -> None:
        """`has_providers` says whether the user may have any besides Gemini."""
        self._store, self._root, self._has_providers = store, root, has_providers
        self._saved = Store("saved-chats", store.hide)
        self._verbs = {
            "save": self._save,
            "list": self._list_saved,
            "resume": self._resume_saved,
            "load": self._resume_saved,
            "delete": self._delete,
            "share": self._share,
        }

    def commands(self) -> Sequence[Command]:
        return [
            Command("clear", "Start afresh in this thread", self._clear),
            Command("chat", "Save, restore or export the conversation", self._chat, _VERBS),
            Command("resume", "Go on from an earlier conversation", self._chat, "[NUMBER | ID | latest]"),
            Command("export-session", "Write the conversation to a file that can be resumed", self._export, "[FILE]"),
        ]

    async def _clear(self, agent: Agent, rest: str) -> str:
        _start_afresh(agent)
        await agent.hooks().after_clear(agent)
        return "Cleared. The model remembers nothing from above this line."

    async def _chat(self, agent: Agent, rest: str) -> str:
        words = rest.split()
        verb, *argument = (words[1:] if words[:1] == ["checkpoints"] else words) or [""]
        if run := self._verbs.get(verb.lower()):
            return await run(agent, " ".join(argument).strip("\"'"))
        others = (listing for listing in self._store.listings(self._root) if listing.id != agent.conversation.id)
        recent = await run_sync(lambda: list(itertools.islice(others, MOST_LISTED)))
        if not verb:
            return _table_of(recent) if recent else "This folder has no other conversation."
        named = {str(number): listing.id for number, listing in enumerate(recent, 1)}
        if verb.lower() == "latest":
            latest = await run_sync(self._store.first_with_an_exchange, itertools.chain(recent, others))
            named[verb] = latest.id if latest else verb
        chosen = named.get(verb, verb)
        if not self._store.has(chosen):
            raise CommandError(f"There is no conversation {code(verb[:100])}. Use `/resume`, or `/chat {_VERBS}`.")
        return await self._take_up(agent, self._store, chosen)

    async def _save(self, agent: Agent, tag: str) -> str:
        exists = self._saved.has(self._id_of(tag))
        if not agent.conversation.contents:
            raise CommandError("There is nothing to save yet.")
        options = [Option("allow", "Replace it"), Option("reject", "Keep it", allows=False)]
        if exists and await ask(agent.user, f"Replace the saved chat {code(tag)}?", [], options) != options[0]:
            return f"The saved chat {code(tag)} is unchanged."
        await self._keep(agent, tag)
        return f"Saved. `/chat resume` with {code(tag)} comes back to this point."

    async def _list_saved(self, agent: Agent, rest: str) -> str:
        saved = await run_sync(lambda: list(self._saved.listings(self._root)))
        rows = [(code(listing.title), listing.when) for listing in saved]
        return table(["Tag", "Saved"], rows) if rows else "This folder has no saved chat. `/chat save TAG` makes one."

    async def _resume_saved(self, agent: Agent, tag: str) -> str:
        return await self._take_up(agent, self._saved, self._existing(tag))

    async def _delete(self, agent: Agent, tag: str) -> str:
        await run_sync(self._saved.delete, self._existing(tag))
        return f"Deleted the saved chat {code(tag)}."

    async def _share(self, agent: Agent, name: str) -> str:
        from acp_server.conversations.masking import masked

        conversation, name = agent.conversation, name or time.strftime("conversation-%Y%m%d-%H%M%S.md")
        if not name.lower().endswith((".md", ".json")):
            raise CommandError(f"{code(name)} must end in `.md` or `.json`.")
        line = await self._shareable(agent, _portable(conversation))
        if name.lower().endswith(".md"):
            text = as_markdown(masked(conversation.title, self._store.hide), line)
        else:
            text = json.dumps(Conversation(entries=line).contents, indent=2, ensure_ascii=False) + "\n"
        await _write_out(agent, name, text)
        return f"Wrote {code(name)}."

    async def _export(self, agent: Agent, rest: str) -> str:
        from acp_server.conversations.exporting import exported, transferable

        name = rest.strip("\"'") or time.strftime("session-%Y%m%d-%H%M%S.json")
        entries = await self._shareable(agent, transferable(agent.conversation))
        await _write_out(agent, name, await run_sync(exported, entries))
        return (
            f"Wrote {code(name)}. `{NAME} --session-file FILE` goes on from it, and `{NAME} sessions import FILE` adds "
            "it to an editor's list. Keys are masked, but it holds the files that the model read."
        )

    async def _shareable(self, agent: Agent, entries: Sequence[Entry]) -> list[Entry]:
        from acp_server.conversations.masking import shareable

        return await run_sync(shareable, entries, self._store.hide, agent.view.workspace.secret_files)

    async def _keep(self, agent: Agent, tag: str) -> None:
        saved_id, entries = self._id_of(tag), _portable(agent.conversation)
        entries = await run_sync(self._saved.carry_over, entries, agent.conversation.id, saved_id)
        await run_sync(
            self._saved.write, saved_id, self._root, [*entries, *as_entries(agent.conversation.custody), Titled(tag)]
        )

    async def _take_up(self, agent: Agent, store: Store, source_id: str) -> str:
        conversation = agent.conversation
        source = await run_sync(lambda: Conversation(entries=store.read(source_id)))
        entries = await run_sync(store.carry_over, _portable(source), source_id, conversation.id)
        if had_history := bool(conversation.contents):
            await self._keep(agent, _PREVIOUS)
        _start_afresh(agent)
        agent.set_title(source.title)
        custody = custody_in(source.entries, may_be_own=self._has_providers())
        for entry in (*as_entries(custody), *entries, *(left := without_its_draft(source.entries))):
            conversation.append(entry)
        close_interrupted_calls(agent)
        recall_files(agent)
        on_draft = " Its draft stays with the original: open that to apply it." if left else ""
        way_back = f" `/chat resume {_PREVIOUS}` brings back what was here." if had_history else ""
        return f"Going on from {code(source.title or source_id)}. {_summary(entries)}{way_back}{on_draft}"

    def _id_of(self, tag: str) -> str:
        if not 0 < len(tag) <= MAX_TAG_LENGTH:
            raise CommandError(f"Give a tag of up to {MAX_TAG_LENGTH} characters, as in `/chat save before-refactor`.")
        return "saved-" + hashlib.sha256(json.dumps([os.path.realpath(self._root), tag]).encode()).hexdigest()[:32]

    def _existing(self, tag: str) -> str:
        if not self._saved.has(saved_id := self._id_of(tag)):
            raise CommandError(f"This folder has no saved chat {code(tag)}. `/chat list` shows them.")
        return saved_id


async def _write_out(agent: Agent, name: str, text: str) -> None:
    """Write a form of the conversation to a new file."""
    workspace, args = agent.view.workspace, {"file_path": name, "content": valid_unicode(text)}
    if not agent.conversation.contents:
        raise CommandError("There is nothing to share yet.")
    if os.path.lexists(workspace.resolve(name)):
        raise CommandError(f"{code(name)} exists. Choose another name.")
    # Quiet, or its card would show the whole conversation again, as a diff.
    result = await run_call(agent, "write_file", args, quiet=True, approved=True, view=View(workspace.unrecorded()))
    if result.failed:
        raise CommandError(result.text)


def _start_afresh(agent: Agent) -> None:
    agent.conversation.append(Rewound(0))
    agent.user.emit(context_used(agent.conversation, agent.controls.available_models))


def _portable(conversation: Conversation) -> list[Entry]:
    """What was said. Checkpoints stay behind: the files have moved on since."""
    return [
        entry
        for _, entry in conversation.line()
        if not isinstance(entry, Checkpoint | Controlled | Entrusted | Spent | Titled)
    ]


def _summary(entries: Sequence[Entry]) -> str:
    prompts = sum(isinstance(entry, Prompted) and bool(entry.parts) for entry in entries)
    replies = [entry.parts for entry in entries if isinstance(entry, Replied)]
    last = text_in(replies[-1]) if replies else ""
    ending = f", and the last answer begins {code(last[:200])}" if last.strip() else ""
    return f"It holds {prompts} prompt{'' if prompts == 1 else 's'}{ending}."


def _table_of(listings: Sequence[Listing]) -> str:
    rows = [(str(number), inert(item.title), item.when, code(item.id)) for number, item in enumerate(listings, 1)]
    return table(["", "Conversation", "Last used", "Id"], rows) + "\n\n`/resume NUMBER` goes on from a copy of one."
