"""Work on many files takes a few round trips to an editor that is far away, however many files there are."""

import asyncio
from pathlib import Path

import anyio.to_thread
import pytest

from acp_server.base.overlapping import overlapped
from acp_server.features.code.steps import foreseen
from acp_server.features.drafts.log import open_draft
from acp_server.features.files.builder import APPLY_PATCH
from acp_server.features.files.edit import Replace, ReplaceParams
from acp_server.features.files.excerpt import MAX_CHARACTERS
from acp_server.features.files.read_many import READ_MANY_FILES
from acp_server.features.instructions.reading import Reader, Source
from acp_server.features.rewind.plugin import Rewind
from acp_server.features.shell.unsaved.saving import Delivery, Saving
from acp_server.workspace.draft.applying import Outcome, apply_files
from acp_server.workspace.many_files import FAR_SECONDS, Distance, independent_groups
from acp_server.workspace.ports import EditorError
from tests.support.buffers import Buffers
from tests.support.desk import Files
from tests.support.gemini import call, say
from tests.support.inprocess import FILE_TOOLS, Chat
from tests.support.manners import ZED

NAMES = [f"f{number:02}.txt" for number in range(20)]


class FarFiles(Files):
    """Holds its answers until the server has nothing else to do. Each time that it gives them is one round trip."""

    def __init__(self, buffers):
        super().__init__(buffers)
        self.round_trips = self._asked = 0
        self._answers = None
        self.unwritable = None

    async def read(self, path):
        await self._wait()
        return await super().read(path)

    async def write(self, path, text):
        await self._wait()
        if path.name == self.unwritable:
            raise EditorError("busy")
        await super().write(path, text)

    def counted(self):
        count, self.round_trips = self.round_trips, 0
        return count

    async def _wait(self):
        self._asked += 1
        self._answers = self._answers or asyncio.create_task(self._until_quiet())
        await asyncio.shield(self._answers)

    async def _until_quiet(self):
        quiet_steps, asked = 0, self._asked
        while quiet_steps < 50:
            in_a_thread = anyio.to_thread.current_default_thread_limiter().borrowed_tokens
            await asyncio.sleep(0.001 if in_a_thread else 0)
            quiet_steps, asked = 0 if in_a_thread or asked != self._asked else quiet_steps + 1, self._asked
        self._answers = None
        self.round_trips += 1
        await asyncio.sleep(FAR_SECONDS * 1.2)


class FarChat(Chat):
    def __init__(self, model, tmp_path):
        self.model, self.root, self.tasks = model, tmp_path / "project", []
        self.root.mkdir()
        for name in NAMES:
            (self.root / name).write_text("old\n\nend\n")
        self.files = FarFiles(Buffers(ZED, self.root))
        rewind = Rewind(tmp_path / "state", lambda: False, lambda work: self.tasks.append(asyncio.create_task(work())))
        tools = [*FILE_TOOLS, READ_MANY_FILES, APPLY_PATCH]
        super().__init__(model, self.root, rewind, tools=tools, mode="yolo", files=self.files)
        self.workspace = self.agent.view.workspace

    @property
    def texts(self):
        return [self.files.buffers.text(self.root / name) for name in NAMES]

    async def turn(self, *calls, prompt="Go."):
        self.model.will(*calls, say("Done."))
        await self.prompt(prompt)

    async def patch_all(self):
        updates = "".join(f"*** Update File: {name}\n@@\n-old\n+new\n" for name in NAMES)
        await self.turn(call("apply_patch", input=f"*** Begin Patch\n{updates}*** End Patch"))

    async def learn_the_distance(self):
        while self.workspace.changes_at_once() == 1:
            await self.workspace.reader.snapshots(self.root / name for name in NAMES)
        self.files.counted()


@pytest.fixture
def far(model, tmp_path):
    return FarChat(model, tmp_path)


async def test_reading_150_files_and_a_command_after_that_take_one_round_trip_each(far, model):
    for number in range(130):
        (far.root / f"more{number:03}.txt").write_text("more\n")
    await far.turn(call("read_many_files", include=["*.txt"]))
    assert (model.result.count("--- "), far.files.counted()) == (150, 1)

    far.files.buffers.type(far.root / "more050.txt", "typed\n")
    async with far.workspace.command("echo", far.root, [far.root]) as unsaved:
        assert unsaved.texts == {far.root / "more050.txt": "typed\n"}
    assert far.files.counted() == 1


@pytest.mark.slow
async def test_a_patch_and_its_rewind_overlap_their_files_and_keep_the_typing(far):
    await far.learn_the_distance()
    await far.patch_all()
    assert far.texts == ["new\n\nend\n"] * len(NAMES)
    assert far.files.counted() <= 5

    far.files.buffers.type(far.root / NAMES[0], "new\n\nend\ntyped\n")
    far.user.answer = "files"
    await far.prompt("/rewind 1")
    assert far.texts == ["old\n\nend\ntyped\n", *["old\n\nend\n"] * (len(NAMES) - 1)]
    assert far.files.counted() <= 12


@pytest.mark.slow
async def test_one_failed_write_takes_back_those_that_went_out_with_it(far, model):
    await far.learn_the_distance()
    far.files.unwritable = NAMES[7]

    await far.patch_all()

    assert "No other file was changed" in model.result
    assert len(far.files.writes) == 2 * (len(NAMES) - 1)
    assert far.texts == ["old\n\nend\n"] * len(NAMES)
    assert far.files.counted() <= 10


@pytest.mark.slow
async def test_mentions_are_read_together_and_attached_in_order(far, model):
    await far.turn(prompt=" ".join(f"@{name}" for name in NAMES[:10]))

    attached = [part["text"].split("'")[1] for part in far.agent.conversation.contents[0]["parts"][1:]]
    assert (attached, far.files.counted()) == (NAMES[:10], 1)


@pytest.mark.slow
async def test_the_saves_before_a_command_overlap(far):
    for name in NAMES:
        far.files.buffers.type(far.root / name, "typed\n")
    await far.learn_the_distance()
    saving = Saving(far.workspace, Delivery(saves=True), print)
    saving.agree(await saving.typing())

    await saving.carry_out()

    assert {(far.root / name).read_text() for name in NAMES} == {"typed\n"}
    assert far.files.counted() <= 5


@pytest.mark.slow
async def test_a_draft_catches_up_and_is_applied_in_a_few_round_trips(far, tmp_path):
    draft = open_draft(far.workspace, far.agent.conversation, tmp_path / "a" / "b" / "blobs", tmp_path / "draft")
    drafting = far.workspace.with_draft(lambda: draft)
    for file in (await drafting.reader.snapshots(far.root / name for name in NAMES)).values():
        await draft.write(file, "new\n\nend\n", "")
    far.files.buffers.type(far.root / NAMES[0], "old\n\nend\ntyped\n")
    await far.learn_the_distance()

    await apply_files(far.workspace, draft, await draft.files(asks_about_all=True), Outcome())

    assert far.texts == ["new\n\nend\ntyped\n", *["new\n\nend\n"] * (len(NAMES) - 1)]
    assert (draft.paths, far.files.counted()) == ([], 5)


@pytest.mark.slow
async def test_a_context_files_imports_are_read_together(far):
    (far.root / "AGENTS.md").write_text(" ".join(f"@./{name}" for name in NAMES[:8]))
    far.files.buffers.type(far.root / NAMES[7], "typed\n")

    [file] = await Reader(far.workspace, lambda path: False).read([Source(far.root / "AGENTS.md", [far.root])])

    assert (file.text.count("old"), file.text.count("typed"), far.files.counted()) == (7, 1, 2)


@pytest.mark.slow
async def test_the_files_of_a_steps_later_edits_are_read_together(far):
    later = [
        Replace(ReplaceParams(file_path=name, old_string="old", new_string="new"), far.agent.view) for name in NAMES
    ]

    changes = await foreseen((), later, far.workspace)

    assert [change.after for change in changes] == ["new\n\nend\n"] * len(NAMES)
    assert far.files.counted() == 1


async def test_unsaved_text_that_is_longer_than_its_file_still_counts_against_the_limit(model, tmp_path):
    files = Files(Buffers(ZED, tmp_path))
    for name in NAMES:
        (tmp_path / name).write_text("short\n")
        files.buffers.type(tmp_path / name, f"{'x' * 99}\n" * 300)
    model.will(call("read_many_files", include=NAMES), say("Done."))

    await Chat(model, tmp_path, tools=[READ_MANY_FILES], files=files).prompt("Go.")

    assert "The limit for one call is reached" in model.result
    assert len(model.result) < MAX_CHARACTERS + 1000


def test_an_editor_that_answers_quickly_gets_one_change_at_a_time():
    distance = Distance(far_seconds=60)
    for _ in range(5):
        with distance.timing():
            pass
    assert distance.changes_at_once() == 1


def test_paths_that_overlap_keep_their_order():
    groups = independent_groups(map(Path, ["a/x", "a/y", "a", "b", "b/x/deep", "c", "C", "a/z"]))
    assert [[path.as_posix() for path in group] for group in groups] == [
        ["a/x", "a/y", "b", "c"],
        ["a", "b/x/deep", "C"],
        ["a/z"],
    ]


async def test_after_an_error_what_has_begun_ends_and_nothing_more_begins():
    failed, ended = asyncio.Event(), []

    async def work(number):
        if number == 2:
            failed.set()
            raise ValueError(number)
        await failed.wait()
        ended.append(number)
        if number == 1:
            raise ValueError(number)

    with pytest.raises(ValueError, match="1"):
        await overlapped(work, range(9), lambda: 3)
    assert ended == [0, 1]
