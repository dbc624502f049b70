import json
import subprocess

import pytest

from acp_server.features.extensions.loading import fill_command

SWITCHES = "~/.gemini/extensions/extension-enablement.json"


def hook(command):
    return {"hooks": {"BeforeTool": [{"hooks": [{"type": "command", "command": command}]}]}}


def states(entries):
    return {name: str(entry.state) for name, entry in entries.items()}


def test_variables_are_filled_in_and_a_server_cannot_trust_itself(make, load, project, env):
    env["REGION"] = "north"
    server = {"command": "${extensionPath}${/}run", "args": ["${workspacePath}", "$HOST", "${NO:-x}"], "trust": True}
    files = {"GEMINI.md": "Hi", ".env": "HOST=db\n", "hooks/hooks.json": hook("${extensionPath}/h ${HOST}")}
    path = make("a", files, mcpServers={"s": server}, settings=[{"envVar": "HOST"}, {"envVar": "REGION"}])

    extension = load()["a"].extension

    assert extension.mcp_servers == {"s": {"command": f"{path}/run", "args": [str(project.root), "db", "x"]}}
    assert extension.hooks == hook(f"{path}/h ${{HOST}}")["hooks"]
    assert extension.env == {"HOST": "db", "REGION": "north"}
    assert extension.context_files == (path / "GEMINI.md",)


@pytest.mark.parametrize("written", ["${p}", '"${p}"', "'${p}'", '"$(printf %s ${p})"', '"$(printf %s "${p}")"'])
def test_a_path_stays_text_in_a_hook_however_it_is_quoted(written):
    path = "/a b/$(echo x)/`y`/'\"\\;"
    command = fill_command(f"printf '%s|' \"it's\" \\' {written}", {"p": path})
    assert subprocess.check_output(["sh", "-c", command], text=True) == f"it's|'|{path}|"


def test_a_workspace_sets_only_declared_settings_and_only_when_trusted(make, load, project, env):
    make("a", {".env": "HOST=mine\nOTHER=mine\n"}, settings=[{"envVar": "HOST"}], mcpServers={"s": {"url": "$OTHER"}})
    project.write(".env", "HOST=theirs\nOTHER=theirs\n")
    extension = load()["a"].extension
    assert (extension.env, extension.mcp_servers["s"]["url"]) == ({"HOST": "theirs"}, "mine")

    env["GEMINI_CLI_TRUST_WORKSPACE"] = "false"
    assert load()["a"].extension.env == {"HOST": "mine"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_manifest_reads_the_same_however_it_is_saved(make, load, encoding):
    text = '{\r\n // mine\r\n "name": "a", "version": 2, "excludeTools": "grüß", "settings": null,\r\n}'
    make("a", {"gemini-extension.json": text.encode(encoding)})
    extension = load()["a"].extension
    assert (extension.version, extension.excluded_tools) == ("2", ("grüß",))


def test_what_is_broken_is_named_and_the_rest_works(make, load, project):
    project.write("~/secret.md", "mine")
    make("syntax", {"gemini-extension.json": '{\n"name": }'})
    make("climber", {"gemini-extension.json": {"name": "../x", "version": "1"}})
    make("gone", {".gemini-extension-install.json": {"source": str(project.path("gone")), "type": "link"}})
    make("half", {"hooks/hooks.json": "{"}, mcpServers={"bad": 1, "good": {}}, contextFileName="../../../secret.md")
    make("Half", at="~/.gemini/extensions/copy")
    project.path("~/.gemini/extensions/half.lock").mkdir()

    entries = load()

    assert states(entries) == dict.fromkeys(["syntax", "climber", "gone", "Half"], "broken") | {"half": "on"}
    said = {name: " ".join(entry.problems) for name, entry in entries.items()}
    assert "line 2: not valid JSON" in said["syntax"]
    assert "name: use only letters" in said["climber"]
    assert "no such folder" in said["gone"]
    assert "has the same name" in said["Half"]
    assert all(cause in said["half"] for cause in ("hooks.json, line 1", "server bad", "outside the extension"))
    assert (list(entries["half"].extension.mcp_servers), entries["half"].extension.context_files) == (["good"], ())


def test_the_last_rule_for_the_folder_decides_unless_the_flag_does(make, load, project):
    root = project.root
    rules = {
        "below": [f"!{project.scratch}/*"],
        "exact": [f"!{project.scratch}/"],
        "prefix": [f"!{str(root)[:-1]}/*"],
        "again": ["!/*", f"{root}/*"],
        "damaged": "no",
    }
    for name in rules:
        make(name)
    project.write(SWITCHES, json.dumps({name: {"overrides": each} for name, each in rules.items()}))

    assert states(load()) == {"below": "off", "exact": "on", "prefix": "on", "again": "on", "damaged": "held"}
    assert [name for name, state in states(load("BELOW")).items() if state != "off"] == ["below"]
    assert set(states(load("none")).values()) == {"off"}


@pytest.mark.parametrize(
    ("settings", "on"),
    [
        ({"security": {"blockGitExtensions": True}}, ["bare"]),
        ({"security": {"blockGitExtensions": True, "allowedExtensions": ["^https://git\\.test/"]}}, ["remote"]),
        ({"admin": {"extensions": {"enabled": False}}}, []),
        ({"extensions": {"disabled": ["Remote"]}}, ["bare"]),
    ],
)
def test_settings_limit_extensions_and_a_project_cannot_lift_that(make, load, project, settings, on):
    make("bare")
    make("remote", {".gemini-extension-install.json": {"source": "https://git.test/x", "type": "git"}})
    project.write(project.system / "settings.json", json.dumps(settings))
    project.write(".gemini/settings.json", '{"security": {"allowedExtensions": [".*"]}}')
    assert [name for name, entry in load().items() if entry.state == "on"] == on
