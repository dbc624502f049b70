"""The model hears, once, of changes that others make to files that it has seen."""

import asyncio

from acp_server.workspace.change_notices import RECENT_FILES
from tests.support.manners import BARE, ZED


async def next_notice(desk):
    async with asyncio.timeout(10):
        while not (notice := await desk.notice(thorough=False)):
            await asyncio.sleep(0.01)
    return notice


async def test_typing_reverts_and_deletions_are_told_once_and_our_own_edits_never(desk):
    typed, reverted, deleted, edited = paths = [desk.put(name, "old\n") for name in ("t", "r", "d", "e")]
    for path in paths:
        await desk.read(path)
    await desk.replace(reverted, "old", "new")
    await desk.replace(edited, "old", "new")
    desk.type(typed, "old\nsecret\n")
    desk.type(reverted, "old\n")
    deleted.unlink()

    notice = await desk.notice(thorough=True)

    assert notice.split("\n")[1:] == ["- t: changed", "- d: deleted", "- r: your last edit was reverted"]
    assert await desk.notice(thorough=True) == ""


async def test_changes_on_disk_are_noticed_within_a_turn(desk_with):
    desk = desk_with(ZED)
    path = desk.put("a.txt", "old\n")
    await desk.read(path)
    reads = len(desk.files.reads)
    assert await desk.notice(thorough=False) == ""
    assert len(desk.files.reads) == reads

    for text in ("newer\n", "newest of all\n"):
        desk.put("draft", text).replace(path)
        assert "a.txt: changed" in await next_notice(desk)

    await desk.command(lambda: path.write_text("by a command\n"))
    assert "a.txt: changed" in await desk.notice(thorough=False)


async def test_old_files_are_checked_on_disk_and_a_long_notice_is_cut(desk_with):
    desk = desk_with(BARE)
    paths = [desk.put(f"{number}.txt", "old\n") for number in range(RECENT_FILES + 30)]
    for path in paths:
        await desk.read(path)
    for path in paths[:30]:
        path.write_text("newer\n")
    assert (await desk.notice(thorough=True)).endswith("- 19.txt: changed\n- and 10 more")
