import pytest

from acp_server.config.files import ConfigError
from acp_server.features.extensions.sources import staged


def test_a_source_with_a_link_to_the_outside_is_refused(project):
    project.path("key").symlink_to(project.write("~/key", "Private."))
    with pytest.raises(ConfigError, match="outside"), staged(str(project.root), project.home):
        pass
