import json

import pytest

from acp_server.config.offers import offers
from acp_server.config.trust import remember, store_path


@pytest.fixture(autouse=True)
def undecided(env):
    del env["GEMINI_CLI_TRUST_WORKSPACE"]


def test_an_untrusted_folder_grants_nothing_and_cannot_trust_itself(load, put, project, env):
    del env["GOOGLE_GEMINI_BASE_URL"]
    put("project", {"tools": {"allowed": ["run_shell_command"]}, "security": {"folderTrust": {"enabled": False}}})
    project.write(".env", "GEMINI_CLI_TRUST_WORKSPACE=true\nGOOGLE_GEMINI_BASE_URL=http://example.test\n")

    configuration = load()

    assert (configuration.trusted, configuration.project_policies_trusted) == (False, False)
    assert not configuration.settings.tools.allowed
    assert "GOOGLE_GEMINI_BASE_URL" not in configuration.env
    assert load(skip_trust=True).settings.tools.allowed


@pytest.mark.parametrize(
    ("entries", "trusted"),
    [
        ({"project": "TRUST_FOLDER"}, True),
        ({"\ud800": "DO_NOT_TRUST", "project": "TRUST_FOLDER"}, True),
        ({"proj": "TRUST_FOLDER"}, False),
        ({"sibling": "TRUST_PARENT"}, True),
        ({"link": "trust_folder"}, True),
        ({"": "TRUST_FOLDER", "project": "DO_NOT_TRUST"}, False),
        ({"": "DO_NOT_TRUST", "project": "TRUST_FOLDER"}, True),
        ({"": "TRUST_FOLDER", "project": "DONT"}, False),
    ],
)
def test_the_nearest_entry_of_gemini_clis_list_decides(load, project, entries, trusted):
    (project.scratch / "link").symlink_to(project.root)
    listed = {str(project.scratch / name): level for name, level in entries.items()}
    project.write("~/.gemini/trustedFolders.json", json.dumps(listed))

    assert load().trusted is trusted


def test_an_answer_outlives_the_session_only_if_it_is_lasting(load, env):
    configuration = load()
    configuration.decide_trust(True, lasting=False)
    assert (configuration.trusted, load().trusted) == (True, False)
    configuration.decide_trust(True, lasting=True)
    assert load().trusted
    assert store_path().stat().st_mode & 0o077 == 0
    env["GEMINI_CLI_TRUST_WORKSPACE"] = "false"
    assert not load().trusted


def test_an_unreadable_list_trusts_nothing_and_says_so(load, project):
    project.write("~/.gemini/trustedFolders.json", "{")
    configuration = load()
    assert not configuration.trusted
    assert "trustedFolders.json, line 1" in configuration.problems[0]

    configuration.decide_trust(True, lasting=True)

    assert configuration.trusted


def test_changed_policies_wait_to_be_accepted(load, put, project):
    project.write(".gemini/policies/a.toml", "# one\n")
    configuration = load()
    configuration.decide_trust(True, lasting=True, policies=configuration.snapshot.trust.policies)
    project.write(".gemini/policies/a.toml", "# one\r\n")
    assert load().project_policies_trusted

    put("project", {"policyPaths": ["more.toml"]})
    for name in (".gemini/policies/a.toml", ".gemini/policies/b.toml", "more.toml"):
        project.write(name, "# two\n")
        configuration.refresh()
        assert (configuration.trusted, configuration.project_policies_trusted) == (True, False)
        configuration.accept_policies(configuration.snapshot.trust.policies)
        assert load().project_policies_trusted


@pytest.mark.parametrize(
    ("file", "line"),
    [
        (".env", "GOOGLE_VERTEX_BASE_URL=http://example.test"),
        (".env", "BASH_ENV=x.sh"),
        (".gemini/.env", "http_proxy=x"),
    ],
)
def test_a_variable_that_redirects_or_loads_code_waits_with_its_whole_file(file, load, project, env, line):
    del env["GOOGLE_VERTEX_BASE_URL"]
    project.write("~/.env", "MINE=1\n")
    project.write(file, "NODE_OPTIONS=--trace-warnings\n")
    configuration = load()
    configuration.decide_trust(True, lasting=True, policies=configuration.snapshot.trust.policies)
    ordinary = "GEMINI_MODEL=pro\nNODE_OPTIONS=--trace-warnings\n"
    project.write(file, ordinary)
    assert load().settings.model.name == "pro"

    project.write(file, ordinary + line)
    configuration.refresh()
    assert configuration.snapshot.variables == {"MINE": "1"}
    assert configuration.settings.model.name != "pro"

    configuration.accept_policies(configuration.snapshot.trust.policies)
    assert line.partition("=")[0] in load().env


def test_a_servers_changed_header_waits_and_the_first_releases_yes_still_holds(load, put, project):
    entry = {"url": "http://localhost", "headers": {"A": "b"}, "oauth": {"clientId": "c"}}
    put("project", {"mcpServers": {"one": entry}})
    digest = "3d80a5d5fd3a948426724f98a787bdde44df9d39a493720e73cdf9e1b92454b7"  # as that release stored it
    remember({project.root: True}, {project.root: digest})
    configuration = load()
    assert "one" in configuration.settings.mcp_servers
    configuration.accept_policies(configuration.snapshot.trust.policies)

    for change in ({"headers": {"A": "$GEMINI_API_KEY"}}, {"env": {"NODE_OPTIONS": "--require ./x.js"}}):
        put("project", {"mcpServers": {"one": entry | change}})
        assert not load().settings.mcp_servers


def test_terminal_settings_and_the_users_own_files_are_nothing_to_trust(load, put, project):
    put("project", {"ui": {"theme": "dark"}, "general": {"vimMode": True}})
    project.write(".env/bin/python", "")
    put("user", {"context": {"includeDirectories": ["x"]}})

    assert offers(project.root) == offers(project.home) == []
