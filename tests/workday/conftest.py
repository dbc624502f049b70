import pytest_asyncio

from tests.support.requirements import requires
from tests.workday.machine import Machine


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def machine():
    requires("git")
    machine = Machine()
    yield machine
    await machine.close()
