import pytest

from tests.support.desk import Desk
from tests.support.manners import BARE, HOLDING, JETBRAINS, ZED


@pytest.fixture
def desk_with(tmp_path):
    desks = []

    def desk_with(manner, **options):
        root = tmp_path / "project"
        root.mkdir(exist_ok=True)
        desks.append(Desk(root, manner, **options))
        return desks[-1]

    yield desk_with
    for desk in desks:
        desk.workspace.close()


@pytest.fixture(params=[ZED, HOLDING, JETBRAINS, BARE], ids=lambda manner: manner.name)
def desk(request, desk_with):
    return desk_with(request.param)
