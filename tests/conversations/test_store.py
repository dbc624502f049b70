import json
import shutil
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from acp_server.acp.listing import PAGE_SIZE, page, position
from acp_server.base.display import Card, Diff, Kind
from acp_server.config.sections.general import SessionRetention
from acp_server.conversations.checkpoints import FileChanged
from acp_server.conversations.entries import CallFinished, Noted, Prompted, Replied, Rewound
from acp_server.conversations.excerpts import abridged
from acp_server.conversations.importing import NotAConversationError, from_gemini_cli
from acp_server.conversations.journal import Journal
from acp_server.conversations.records import entry_line
from acp_server.conversations.store import Listing, Store, StoreError, read_log
from acp_server.features.chats.storing import expired

SAMPLE = Path(__file__).with_name("samples") / "format-1.jsonl"
SCHEMA = Path(__file__).parents[2] / "protocol-schemas/conversation.schema.json"
ROOT = Path("/project")
ODD = "caf\udce9 \ud83d \N{LINE SEPARATOR}\r\n"


def prompt(text):
    return Prompted([text], [{"text": text}])


def is_within(old, new):
    """Later versions may add fields, at any depth."""
    if isinstance(old, dict):
        return all(key in new and is_within(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(is_within, old, new))
    return old == new


@pytest.fixture
def store(env):
    return Store()


def test_the_first_format_still_opens_and_matches_the_schema():
    header, *lines = SAMPLE.read_bytes().splitlines(keepends=True)
    validator = Draft202012Validator(json.loads(SCHEMA.read_text()))
    for line in (header, *lines):
        validator.validate(json.loads(line))
    again = [json.loads(entry_line(n, entry))["entry"] for n, entry in enumerate(read_log(SAMPLE))]
    for line, entry in zip(lines, again, strict=True):
        assert is_within(json.loads(line)["entry"], entry), line


def test_odd_text_and_unknown_fields_come_back(store):
    card = Card("c", "t", Kind.EDIT, ODD, [], [Diff(Path("/caf\udce9"), ODD, ODD)])
    parts = [{"text": ODD, "novel": 1}, {"functionCall": {"name": "t", "args": {ODD: [ODD]}}}]
    entries = [prompt(ODD), Replied(parts, "m"), CallFinished(0, ODD, False, [], card)]
    store.write("a", ROOT, entries)
    assert store.read("a") == entries


def test_a_log_torn_at_any_byte_loads_and_grows(store):
    store.write("a", ROOT, [prompt("one"), Noted("two")])
    whole = store.path("a").read_bytes()
    for size in range(whole.rindex(b'{"n":1'), len(whole)):
        store.path("a").write_bytes(whole[:size])
        journal = Journal.resume(store, ROOT, "a")
        journal.follow(pytest.fail)
        journal.conversation.append(prompt("three"))
        journal.close()
        assert store.read("a") == journal.conversation.entries
        assert store.read("a")[0] == prompt("one")
        assert store.path("a").read_bytes().startswith(whole[:size])


def test_a_damaged_record_keeps_its_place_and_a_newer_format_is_refused(store):
    store.write("a", ROOT, [prompt("one"), Noted("two"), prompt("three")])
    store.path("a").write_bytes(store.path("a").read_bytes().replace(b'"two"', b"\0\xff"))
    _, lost, last = store.read("a")
    assert ("damaged" in lost.text, last) == (True, prompt("three"))
    store.path("a").write_text('{"version": 2}\n')
    with pytest.raises(StoreError, match="newer"):
        store.read("a")


def test_saving_catches_up_once_the_folder_can_be_written(store):
    journal, warnings = Journal.new(store, ROOT, "a"), []
    journal.follow(warnings.append)
    store.folder.parent.mkdir(parents=True)
    store.folder.touch()
    journal.conversation.append(prompt("one"))
    journal.conversation.append(prompt("two"))
    store.folder.unlink()
    journal.conversation.append(prompt("three"))
    journal.close()
    assert ["not being saved" in warning for warning in warnings] == [True, False]
    assert store.read("a") == [prompt("one"), prompt("two"), prompt("three")]


def test_a_fork_has_its_own_copy_of_long_output(store):
    output = store.scratch("a") / "out.log"
    output.parent.mkdir(parents=True)
    output.write_text("all of it")
    store.write("a", ROOT, [prompt(str(output))])
    copy = store.fork("a", ROOT)
    store.delete("a")
    assert not output.exists()
    assert Path(store.read(copy)[0].shown[0]).read_text() == "all of it"


def test_a_fork_into_another_folder_cannot_rewind_the_first_ones_files(store):
    change = FileChanged(ROOT / "a", None, [], continues=False, checksum=0)
    entries = [prompt("one"), change, prompt("two"), Rewound(2), prompt("three")]
    store.write("a", ROOT, entries)
    assert store.read(store.fork("a", ROOT)) == entries
    assert store.read(store.fork("a", Path("/worktree"))) == [prompt("one"), prompt("three")]


def test_a_long_diff_keeps_its_changes_only():
    old = "".join(f"line {n}\n" for n in range(2000))
    new = old.replace("line 70\n", "first\n").replace("line 1900\n", "second\n")
    [diff] = abridged(Card("c", "t", Kind.EDIT, "", blocks=[Diff(ROOT, old, new)])).blocks
    assert set(diff.new.splitlines()) ^ set(diff.old.splitlines()) == {"line 70", "line 1900", "first", "second"}
    assert len(diff.new) < 500


def test_pages_hold_each_conversation_once(store):
    ids = [f"c{n:03}" for n in range(PAGE_SIZE + 5)]
    store.make_folder()
    for name in ids:
        store.path(name).write_bytes(SAMPLE.read_bytes())
    first = page(store.listings(ROOT))
    last = page(store.listings(ROOT, position(first["nextCursor"])))
    assert sorted(info["sessionId"] for info in first["sessions"] + last["sessions"]) == ids
    assert not list(store.listings(Path("/elsewhere")))
    assert "nextCursor" not in last


@pytest.mark.parametrize(
    ("settings", "days"),
    [({}, []), ({"maxAge": "1w"}, [40]), ({"maxCount": 1}, [3, 40]), ({"maxAge": "1h", "enabled": False}, [])],
)
def test_only_a_stated_limit_lets_conversations_go(settings, days):
    listings = [Listing(str(age), "/", int(-age * 86_400e9), "") for age in (0, 0.5, 3, 40)]
    assert [int(item.id) for item in expired(listings, SessionRetention.model_validate(settings), 0)] == days


def test_a_session_is_imported_alike_from_lines_and_from_an_array():
    text = SAMPLE.with_name("gemini-cli.jsonl").read_text()
    assert from_gemini_cli(f"[{','.join(text.splitlines())}]") == from_gemini_cli(text)


@pytest.mark.parametrize("text", ["", "null", "[]", "[1]", "prose", '{"messages": [{"type": "user", "content": 3}]}'])
def test_what_is_no_conversation_is_not_imported(text):
    with pytest.raises(NotAConversationError):
        from_gemini_cli(text)


@pytest.mark.parametrize("fate", ["deleted", "renamed", "copied back"])
def test_saving_goes_on_when_the_state_folder_goes(store, tmp_path, fate):
    journal, warnings, state = Journal.new(store, ROOT, "a"), [], store.folder.parent
    journal.follow(warnings.append)
    journal.conversation.append(prompt("one"))
    away = state.rename(tmp_path / "away")
    if fate == "deleted":
        shutil.rmtree(away)
    elif fate == "copied back":
        shutil.copytree(away, state)
    for text in ("two", "three"):
        journal.conversation.append(prompt(text))
    with pytest.raises(StoreError, match="open in another"):
        store.lock("a", wait=False)
    journal.close()
    assert store.read("a") == journal.conversation.entries
    assert len(warnings) == (fate != "copied back")
