import pytest

from acp_server.base.redaction import Redactor
from acp_server.features.review.plugin import Review
from acp_server.policy.places import Places
from tests.features.rewind.conftest import story_with  # noqa: F401
from tests.support.manners import ZED


@pytest.fixture
def reviewing(story_with):  # noqa: F811
    """Starts a story that has the commands of a review."""

    def start(files, manner=ZED):
        story = story_with(manner, commands=True)
        story.review = Review(story.rewind, Places(story.root, story.root.parent / "scratch"), Redactor())
        story.agent.plugins = [*story.agent.plugins, story.review]
        story.changes = lambda: story.review.changes(story.agent)
        story.sees = lambda name: story.desk.sees(story.root / name)
        story.type = lambda name, text: story.desk.type(story.root / name, text)
        for name, content in files.items():
            (story.root / name).parent.mkdir(parents=True, exist_ok=True)
            story.desk.put(name, content)
        return story

    return start
