"""The list of features: what must precede what, and that nothing is left off it."""

import contextlib
import pkgutil

from acp_server import features
from acp_server.agent.host import SessionRequest
from acp_server.agent.options import SessionOptions
from acp_server.app.features import FEATURES, default_rules
from acp_server.app.host import LocalHost
from tests.support.inprocess import RecordingUser

#: A plug-in, those that must come after it, and why. Any other order is free.
ORDER = [
    ("Steering", "Hooks InstructionsPlugin ChangeNotices", "they see the history with the steering words in it"),
    ("_TakingTurns", "Reloading", "prompts that arrive together begin one by one, before the costly work"),
    ("Reloading", "FolderTrust", "the question is about the files as they are now"),
    ("FolderTrust", "SettingsReport ModelPicker InstalledExtensions TelemetrySwitch", "trust changes the settings"),
    ("ModelPicker", "Router", "access is checked before a model is chosen"),
    ("InstalledExtensions", "Hooks Policies InstructionsPlugin Subagents Skills McpServers", "extensions add to these"),
    ("SecretFinder", "Hooks OutputCap", "a result's secrets are learnt before it is passed on"),
    ("ShellReview", "Hooks", "the user is asked about a hook that a command changed before hooks are read"),
    ("Hooks", "Ide ShellPlugin Subagents Rewind", "they act on a call's arguments, which a hook may replace"),
    ("SystemPrompt", "InstructionsPlugin", "the user's instructions follow the built-in text"),
    ("Ide", "ChangeNotices", "buffers are connected before they are compared"),
    ("ContextWindow", "CustomCommands", "custom commands step round the names of the built-in ones before them"),
    ("CustomCommands", "Skills", "a skill takes no custom command's name"),
    ("Skills", "McpServers", "a server's prompt takes no command's name"),
    ("McpServers", "OtherCommands", "a user's own command may have any of these names"),
    ("McpServers", "TelemetrySwitch", "its last export holds up no other closing"),
]


@contextlib.asynccontextmanager
async def editors_session(project):
    host = LocalHost(SessionOptions(serves="editor"), owns_process=False)
    async with contextlib.aclosing(host), host.open(SessionRequest(project.root, RecordingUser())) as session:
        yield session


async def test_plugins_are_in_an_order_that_meets_every_need(project, env):
    async with editors_session(project) as session:
        session.start()
    place = [type(plugin).__name__ for plugin in session.agent.plugins].index

    unmet = [(first, then, why) for first, later, why in ORDER for then in later.split() if place(first) > place(then)]

    assert unmet == []


async def test_an_editors_features_are_built_once_and_only_when_it_starts_them(project, env):
    async with editors_session(project) as session:
        assert session.agent.tools() == []

        session.start()
        session.start()

        assert [tool.name for tool in session.agent.tools()].count("read_file") == 1


async def test_every_built_in_tool_has_a_default_rule(project, env):
    named = {name for rule in default_rules() for name in rule.when.tools}
    async with editors_session(project) as session:
        session.start()

        assert {tool.name for tool in session.agent.tools()} - named == set()


def test_every_folder_is_on_the_list_and_says_where_to_start_reading():
    folders = {module.name for module in pkgutil.iter_modules(features.__path__)}

    assert folders == {line.partition(".")[0] for line in FEATURES}
    assert [
        name for name in folders if "Start at" not in pkgutil.resolve_name(f"{features.__name__}.{name}").__doc__
    ] == []
