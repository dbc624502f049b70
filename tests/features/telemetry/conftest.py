import pytest

from tests.support.otlp import Receiver


@pytest.fixture
def receiver(request):
    receiver = Receiver(getattr(request, "param", "http"))
    yield receiver
    receiver.close()
