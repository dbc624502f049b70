import argparse

import pytest

from acp_server.app.project import configuration_for, rules_and_places
from acp_server.cli.arguments import add_configuration_flags, session_options
from acp_server.features.extensions.active import ActiveExtensions
from acp_server.policy.engine import CheckedPolicy, PolicyEngine


@pytest.fixture
def start(project, env):
    """The real policy, from the project's files and these flags."""

    def start(*flags, interactive=True, checkers=lambda specs: []):
        parser = argparse.ArgumentParser()
        add_configuration_flags(parser)
        arguments = session_options(parser.parse_args(flags))
        configuration = configuration_for(project.root, arguments)
        active_extensions = ActiveExtensions(configuration).load()
        live_rules, places = rules_and_places(configuration, arguments, project.path("~/s"), (), active_extensions)
        return CheckedPolicy(PolicyEngine(live_rules, places, interactive=lambda: interactive), checkers)

    return start
