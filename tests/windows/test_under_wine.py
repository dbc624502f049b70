import pytest

from tests.support.requirements import requires
from tests.windows import wine


@pytest.mark.wine
def test_the_tests_for_windows_pass_under_wine():
    requires(*wine.PROGRAMS)
    wine.install()

    assert wine.run(["tests/windows"]) == 0
