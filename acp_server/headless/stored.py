"""The flags that name stored conversations. Every function blocks."""

import uuid
from pathlib import Path

from pydantic import ValidationError

from acp_server.base.errors import ExplainedError
from acp_server.config.files import read_text
from acp_server.conversations.conversation import Conversation
from acp_server.conversations.entries import Entry
from acp_server.conversations.exporting import from_export, transferable
from acp_server.conversations.importing import NotAConversationError, from_gemini_cli
from acp_server.conversations.records import rewritten
from acp_server.conversations.store import Listing, Store, StoreError, read_log
from acp_server.headless.failures import InputError

LATEST = "latest"
MAX_SESSION_FILE_BYTES = 500_000_000


def numbered(store: Store, root: Path) -> dict[int, Listing]:
    """From 1, with the one last used at the end."""
    return dict(enumerate(reversed(list(store.listings(root))), 1))


def to_resume(store: Store, root: Path, name: str) -> Listing | None:
    """As `find`, but `latest` is the latest in which the model was asked something."""
    if name.strip().lower() == LATEST:
        return store.first_with_an_exchange(store.listings(root))
    return find(store, root, name)


def find(store: Store, root: Path, name: str) -> Listing | None:
    """By id, by number or as `latest`. None only for the latest of none."""
    name = name.strip()
    if name.lower() == LATEST:
        return next(store.listings(root), None)
    listings = numbered(store, root)
    names = {str(number): each for number, each in listings.items()} | {each.id: each for each in listings.values()}
    if found := names.get(name) or names.get(name.lower()):
        return found
    raise InputError(f"This folder has no conversation {name[:100]!r}. --list-sessions shows the numbers and ids.")


def adopt(store: Store, root: Path, file: Path) -> str:
    """Copy a conversation from our log, our export or Gemini CLI's, and give the new id."""
    try:
        entries = [rewritten(entry, store.hide) for entry in _entries(file)]
    except NotAConversationError as error:
        raise InputError(f"{file} cannot be resumed: {error}.") from None
    except ValidationError:
        raise InputError(f"{file} cannot be resumed: a message in it is malformed.") from None
    except ExplainedError as error:
        raise InputError(str(error)) from None
    conversation_id = str(uuid.uuid4())
    store.write(conversation_id, root, entries)
    return conversation_id


def _entries(file: Path) -> list[Entry]:
    if (text := read_text(file, limit=MAX_SESSION_FILE_BYTES)) is None:
        raise InputError(f"{file}: no such file. --session-file takes a conversation's log.")
    try:
        return transferable(Conversation(entries=read_log(file)))
    except StoreError:
        return from_export(text) or list(from_gemini_cli(text).entries)
