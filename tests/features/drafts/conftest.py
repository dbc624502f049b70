import pytest

from tests.support.editor import ZED
from tests.support.gemini import say


@pytest.fixture
def drafting(launch):
    """Start an editor whose session is in the mode `draft`."""
    return lambda manner=ZED: launch(manner, "--approval-mode", "draft")


@pytest.fixture
def turn(model):
    """Play a turn of these calls, and give their results."""

    async def play(editor, *calls):
        model.will(*calls, say("Done."))
        await editor.prompt("Go on.")
        return [request.results[0] for request in model.requests[len(model.requests) - len(calls) :]]

    return play
