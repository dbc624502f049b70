import anyio
import pytest

from acp_server.features.rewind.pace import Pace
from acp_server.features.rewind.shadow import Shadow


@pytest.mark.parametrize("then", ["the search ends", "a command needs it"])
async def test_the_first_snapshot_gives_way_to_a_search_until(tmp_path, then):
    root, pace = tmp_path / "project", Pace()
    root.mkdir()
    shadow = Shadow(tmp_path / "state/checkpoints", root, "id", pace)
    pace.hold()

    with anyio.fail_after(5):  # well short of the time after which a search is given up on
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(shadow.prepare, [root])
            await anyio.sleep(0.05)  # time enough for an empty folder, if nothing held it back
            assert not shadow.has([root])
            if then == "the search ends":
                pace.release()
            else:
                await shadow.survey([root])

    assert shadow.has([root])
    shadow.close()
