import asyncio
import json

import pytest

from acp_server.config.overview import rows
from acp_server.models.access import NoAccessError
from acp_server.models.credentials import Method
from acp_server.models.providers import allowed_access
from tests.support.waiting import until


def test_each_layer_overrides_the_one_below(load, put, env):
    assert load().settings.model.name is None
    for layer in ("defaults", "user", "project", "system"):
        path = put(layer, {"model": {"name": layer}})
        assert (load().settings.model.name, rows(load(), "model.name")[0].source) == (layer, str(path))
    env["GEMINI_MODEL"] = "variable"
    assert load().settings.model.name == "variable"
    assert load(flags={"model.name": "flag"}).settings.model.name == "flag"


def test_some_lists_add_up_and_a_server_is_replaced_whole(load, put):
    servers = {"a": {"command": "x", "trust": True}, "b": {"command": "y"}}
    put("user", {"tools": {"exclude": ["a", "b"], "allowed": ["a"]}, "mcpServers": servers})
    put("project", {"tools": {"exclude": ["b", " c "], "allowed": "c"}, "mcpServers": {"a": {"command": "z"}}})

    settings = load().settings

    assert (settings.tools.exclude, settings.tools.allowed) == (("a", "b", "c"), ("c",))
    assert [(server.command, server.trust) for server in settings.mcp_servers.values()] == [("z", False), ("y", False)]


def test_variables_are_expanded_but_no_env_file_reaches_the_system_settings(load, put, project):
    project.write(".env", "ONE=1\nEMPTY=\nLOCK=false\n")
    put("user", {"tools": {"allowed": ["$ONE", "${ONE}x", "${EMPTY:-d}", "$UNSET"]}})
    put("system", {"admin": {"secureModeEnabled": "${LOCK:-true}"}})

    settings = load().settings

    assert settings.tools.allowed == ("1", "1x", "d", "$UNSET")
    assert settings.yolo_disabled


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_read_the_same_however_they_are_saved(load, put, project, encoding):
    put("user", '// mine\r\n{"model": {"name": "$NAME",},}\r\n'.encode(encoding))
    project.write(".env", 'export NAME="grüß" # why\r\n\r\nOTHER = 2\r\n'.encode(encoding))

    configuration = load()

    assert (configuration.settings.model.name, configuration.env["OTHER"]) == ("grüß", "2")
    assert not configuration.problems


def test_a_key_that_stands_twice_is_named(load, put):
    put("user", '{"tools": {"exclude": ["a"]}, "model": {"name": "m"}, "tools": {"allowed": ["b"]}}')

    configuration = load()

    assert (configuration.settings.tools.exclude, configuration.settings.tools.allowed) == ((), ("b",))
    assert ["`tools` stands twice" in problem for problem in configuration.problems] == [True]


def test_a_bad_value_costs_only_itself_and_is_named_with_its_line(load, put):
    path = put("user", '{"model": {"name": "m"},\n"general": {"defaultApprovalMode": "yolo"},\n"context": 3}')

    configuration = load()

    assert (configuration.settings.model.name, configuration.settings.general.default_approval_mode) == ("m", "default")
    assert f"{path}, line 2: `general.defaultApprovalMode` is not used. YOLO" in configuration.problems[0]
    assert "line 3: `context`" in configuration.problems[1]


def test_only_a_lost_restriction_counts_as_broken(load, put):
    put("user", {"model": {"name": 3}, "mcpServers": {"bad": 1, "good": {}}})
    assert not load().broken
    assert list(load().settings.mcp_servers) == ["good"]
    put("user", {"tools": {"exclude": [3]}})
    assert "tools.exclude" in load().broken[0]


def test_terminal_keys_are_silent_and_the_others_are_named(load, put):
    quiet = {"ui": {"theme": "x"}, "general": {"vimMode": True}, "telemetry": {"enabled": False}}
    put("user", quiet | {"tools": {"exlude": ["glob"], "useWriteTodo": True}})

    [problem] = load().problems

    assert problem.endswith("act on `tools.exlude` (did you mean `tools.exclude`?), `tools.useWriteTodo`.")


def test_a_broken_edit_keeps_the_last_good_version(load, put):
    put("user", {"tools": {"exclude": ["glob"]}})
    configuration = load()
    for edit, cause in (('{\n"tools" {', "line 2: not valid JSON"), ({"tools": {"exclude": 1}}, "tools.exclude")):
        put("user", edit)
        configuration.refresh()
        assert configuration.settings.tools.exclude == ("glob",)
        assert cause in configuration.broken[0]
    put("user", {})
    configuration.refresh()
    assert (configuration.settings.tools.exclude, configuration.broken) == ((), [])


@pytest.mark.parametrize("text", ["{", "[]", '{"admin": {"mcp": {"enabled": "perhaps"}}}', '{"security": 1}'])
def test_a_broken_system_file_fails_closed(load, put, text):
    put("system", text)

    settings = load().settings

    assert (settings.yolo_disabled, settings.always_allow_disabled, settings.admin.mcp.enabled) == (True, True, False)


def test_admin_controls_come_from_the_system_file_alone(load, put):
    put("system", {"security": {"disableYoloMode": True}})
    put("project", {"security": {"disableYoloMode": False}, "adminPolicyPaths": ["p"]})
    put("user", {"admin": {"mcp": {"enabled": False}}})

    configuration = load()

    assert configuration.settings.yolo_disabled
    assert configuration.settings.admin.mcp.enabled
    assert not configuration.settings.admin_policy_paths
    assert ["counts only in" in problem for problem in configuration.problems] == [True, True]


def test_the_process_beats_the_projects_env_file_which_beats_the_users(load, project, env):
    env["A"] = "process"
    project.write("~/.gemini/.env", "A=user\nB=user\nC=user\n")
    project.write(".env", "A=project\nB=project\nDEBUG=1\nGEMINI_SANDBOX=false\n\nnot a line\n")

    configuration = load()

    names = ("A", "B", "C", "DEBUG", "GEMINI_SANDBOX")
    assert [configuration.env.get(name) for name in names] == ["process", "project", "user", None, None]
    assert "line 6" in configuration.problems[0]
    assert "cannot set GEMINI_SANDBOX" in configuration.problems[1]


def test_secrets_are_masked(load, put, project):
    project.write(".env", "MY_TOKEN=hunter2-from-env\nPLAIN=hunter2\n")
    server = {
        "command": "serve",
        "args": ["$MY_TOKEN", "--api-key", "hunter2", "--token=hunter2"],
        "env": {"X": "hunter2"},
        "headers": {"Y": "hunter2"},
        "url": "https://me:hunter2@example.test/mcp?k=hunter2",
        "oauth": {"clientSecret": "hunter2"},
    }
    put("user", {"mcpServers": {"keycloak": server}})

    everything = repr(rows(load()))

    assert "hunter2" not in everything
    assert all(word in everything for word in ("serve", "example.test/mcp", "$PLAIN"))


@pytest.mark.parametrize(
    ("auth", "picked", "expected"),
    [
        ({}, None, Method.GATEWAY),
        ({"selectedType": "vertex-ai"}, None, Method.VERTEX),
        ({"selectedType": "vertex-ai"}, Method.API_KEY, Method.API_KEY),
        ({"selectedType": "oauth-personal"}, None, Method.GATEWAY),
        ({"selectedType": "gemini-api-key", "enforcedType": "vertex-ai"}, None, Method.VERTEX),
        ({"enforcedType": "vertex-ai"}, Method.API_KEY, None),
        ({"enforcedType": "vertx"}, None, None),
    ],
)
def test_settings_steer_the_way_to_the_model(load, put, auth, picked, expected):
    put("system", {"security": {"auth": auth}})
    configuration = load()
    asked = (configuration.env, configuration.settings.security.auth, picked)
    if expected:
        assert allowed_access(*asked).method is expected
    else:
        with pytest.raises(NoAccessError, match="enforcedType"):
            allowed_access(*asked)


async def test_changes_are_noticed_unasked_even_in_folders_that_did_not_exist(load, put, project):
    configuration, names, texts = load(), [], []
    configuration.on_change(lambda: names.append(configuration.settings.model.name))
    deep = project.path("later/commands/git/log.toml")
    configuration.watch([project.path("later/commands")], lambda: texts.append(deep.exists() and deep.read_text()))
    following = asyncio.create_task(configuration.follow())
    try:
        for name in ("first", "second", "the third"):
            put("project", json.dumps({"model": {"name": name}}))
            await until(lambda name=name: name in names)
            project.write(deep, name)
            await until(lambda name=name: name in texts)
    finally:
        following.cancel()
        await asyncio.wait([following])
