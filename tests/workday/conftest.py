import pytest_asyncio

from tests.support.requirements import requires, unavailable
from tests.workday.machine import Machine
from tests.workday.systems import bash


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def machine():
    requires("git")
    if not bash():
        unavailable("bash", "bash is not installed")
    machine = Machine()
    yield machine
    await machine.close()
