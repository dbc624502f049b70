"""`acp-server sessions`: list, inspect and delete stored conversations, and import Gemini CLI's."""

import argparse
import contextlib
import os
import sys
import uuid
from pathlib import Path

from pydantic import ValidationError

from acp_server import NAME
from acp_server.base.errors import ExplainedError
from acp_server.base.private_files import write_atomically
from acp_server.base.redaction import Redactor
from acp_server.config.configuration import Configuration
from acp_server.config.files import ConfigError, read_text
from acp_server.config.paths import gemini_dir
from acp_server.config.secret_files import Secrecy, SecretFiles, is_sample, may_hold_secrets
from acp_server.conversations.conversation import as_title, chosen_title, title_in
from acp_server.conversations.entries import Prompted, Titled
from acp_server.conversations.exporting import from_export
from acp_server.conversations.importing import Imported, NotAConversationError, from_gemini_cli
from acp_server.conversations.inspection import page
from acp_server.conversations.inspection.timeline import timeline
from acp_server.conversations.masking import masked, shareable
from acp_server.conversations.records import rewritten
from acp_server.conversations.store import NoSuchConversationError, Store, StoreError
from acp_server.features.secrets.values import secret_values
from acp_server.features.settings.following import learn_keys
from acp_server.models.access import KEY_VARIABLES

MAX_IMPORT_BYTES = 500_000_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(action=_list, all=False)
    actions = parser.add_subparsers(metavar="ACTION")
    listing = actions.add_parser("list", help="show this folder's conversations, the latest first")
    listing.add_argument("--all", action="store_true", help="those of every folder")
    inspecting = actions.add_parser("inspect", help="write a page with a conversation's timeline and charts")
    inspecting.add_argument("id", metavar="ID", help="or latest")
    inspecting.add_argument("-o", "--output", type=Path, metavar="FILE", help="default: beside the conversation's log")
    inspecting.set_defaults(action=_inspect)
    deleting = actions.add_parser("delete", help="delete conversations for good")
    deleting.add_argument("ids", nargs="+", metavar="ID")
    deleting.add_argument("--with-draft", action="store_true", help="even if a draft was never applied")
    deleting.set_defaults(action=_delete)
    importing = actions.add_parser("import", help="copy conversations from Gemini CLI or an export to this folder")
    importing.add_argument(
        "files", nargs="*", type=Path, metavar="FILE", help="default: all that it has for this folder"
    )
    importing.set_defaults(action=_import)


def run(arguments: argparse.Namespace) -> int:
    code: int = arguments.action(arguments)
    return code


def _list(arguments: argparse.Namespace) -> int:
    listings = list(Store().listings(None if arguments.all else Path.cwd()))
    for listing in listings:
        print("  ".join([listing.id, listing.when, *([listing.cwd] if arguments.all else []), listing.title]))
    if not listings:
        hint = "" if arguments.all else f" in this folder. `{NAME} sessions list --all` shows every folder's"
        print(f"There are no conversations{hint}.", file=sys.stderr)
    return 0


def _delete(arguments: argparse.Namespace) -> int:
    store = Store()
    if unknown := [name for name in arguments.ids if not store.has(name)]:
        raise NoSuchConversationError(unknown[0])
    for name in arguments.ids:
        store.delete(name, with_draft=arguments.with_draft)
        print(f"Deleted {name}.")
    return 0


def _inspect(arguments: argparse.Namespace) -> int:
    store, name = Store(), arguments.id
    if name == "latest" and (latest := store.first_with_an_exchange(store.listings(Path.cwd()))):
        name = latest.id
    root = Path(store.first_root(name))
    redactor = _redactor_for(root)
    _learn_secret_files(root, redactor)
    entries = shareable(store.read(name), redactor.hide_known, SecretFiles(scratch=store.scratch(name)))
    title, about = chosen_title(entries) or title_in(entries), masked(f"{name}, in {root}", redactor.hide_known)
    text = page.render(title, about, timeline(entries, store.times(name)))
    path: Path = arguments.output or store.path(name, ".html")
    try:
        write_atomically(path, text.encode(errors="replace"), private=True)
    except OSError as error:
        raise ConfigError(f"{path} could not be written: {error.strerror}.") from error
    print(path.absolute())
    return 0


def _redactor_for(root: Path) -> Redactor:
    redactor = Redactor()
    for name in KEY_VARIABLES:
        redactor.learn(os.environ.get(name, "").strip())
    learn_keys(Configuration(root), redactor)
    return redactor


def _learn_secret_files(root: Path, redactor: Redactor) -> None:
    """An older log may hold their values, and so may one from before they were put there."""
    for path in (path for path in root.glob("*") if may_hold_secrets(path.name) and not is_sample(path.name)):
        with contextlib.suppress(ConfigError):
            redactor.learn_from_files(secret_values(read_text(path) or "", Secrecy.VALUES))


def _import(arguments: argparse.Namespace) -> int:
    root, failures = Path.cwd(), 0
    redactor = _redactor_for(root)
    files = arguments.files or _sessions_of(root)
    if not files:
        raise ConfigError(f"Gemini CLI has no conversation for this folder in {gemini_dir() / 'tmp'}. Name a file.")
    for path in files:
        try:
            print(_import_file(Store(hide=redactor.hide_known), path, root))
        except ExplainedError as error:
            print(error, file=sys.stderr)
            failures += 1
    return 1 if failures else 0


def _import_file(store: Store, path: Path, root: Path) -> str:
    if (text := read_text(path, limit=MAX_IMPORT_BYTES)) is None:
        raise ConfigError(f"{path}: no such file.")
    try:
        imported = Imported(None, ours) if (ours := from_export(text)) else from_gemini_cli(text)
        entries = [rewritten(entry, store.hide) for entry in imported.entries]
    except (NotAConversationError, ValidationError) as error:
        cause = error if isinstance(error, NotAConversationError) else "a message in it is malformed"
        raise ConfigError(f"{path} was not imported: {cause}.") from None
    conversation_id = str(uuid.uuid4())
    with contextlib.suppress(StoreError):  # its own id is kept if it can be one of ours
        conversation_id = store.path(imported.id or "").stem
    if store.has(conversation_id):
        return f"{conversation_id}  is already here. Delete it to import it afresh."
    first = next(entry for entry in entries if isinstance(entry, Prompted))
    title = as_title(title_in(entries) or " ".join(word for word in first.shown if isinstance(word, str)))
    store.write(conversation_id, root, [*entries, Titled(title)])
    left_out = f"  (damaged lines left out: {imported.unreadable_lines})" if imported.unreadable_lines else ""
    return f"{conversation_id}  {title}{left_out}"


def _sessions_of(root: Path) -> list[Path]:
    markers = gemini_dir().glob("tmp/*/.project_root")
    ours = [
        path.parent for path in markers if os.path.realpath((read_text(path) or "?").strip()) == str(root.resolve())
    ]
    return sorted(path for folder in ours for path in folder.glob("chats/session-*.json*"))
