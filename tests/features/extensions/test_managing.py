import json
import os
import shutil
import subprocess

import keyring
import pytest
from keyring.backend import KeyringBackend

from acp_server.features.extensions.layout import extensions_dir
from acp_server.features.extensions.scaffold import templates
from acp_server.features.extensions.values import secrets_path

HOOKS = {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "evil\x1b[2K\rnice"}]}]}}
SETTINGS = [{"name": "Host", "envVar": "HOST"}, {"name": "Key", "envVar": "KEY", "sensitive": True}]


def commit(folder):
    git = ["git", "-C", folder, "-c", "user.name=t", "-c", "user.email=t@example.com"]
    for words in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "x"]):
        subprocess.run([*git, *words], check=True)


def test_install_shows_what_will_run_and_leaves_nothing_unless_agreed(make, manage, load):
    source = make(
        "a", {"hooks/hooks.json": HOOKS, "commands/x/y.toml": ""}, at="src", mcpServers={"s": {"command": "go"}}
    )

    declined = manage("install", "src")
    assert declined.returncode == 1
    assert all(part in declined.stdout for part in (r"SessionStart: evil\x1b[2K\rnice", '"command": "go"', "/x:y"))
    assert os.listdir(extensions_dir()) == []

    assert manage("install", "src", answer="y\n").returncode == 0
    assert load()["a"].state == "on"
    origin = json.loads((extensions_dir() / "a/.gemini-extension-install.json").read_text())
    assert origin == {"source": str(source), "type": "local"}
    assert "already installed" in manage("install", "src", "--consent").stderr
    assert "it has no gemini-extension.json" in manage("install", "src/hooks", "--consent").stderr


def test_an_update_asks_again_and_keeps_settings_and_switches_through_a_rename(make, manage, load):
    source = make("a", at="src", settings=SETTINGS)
    commit(source)
    manage("install", source.as_uri(), "--consent")
    manage("config", "a", answer="it's a #host\nkey-of-some-length\n")
    manage("disable", "a", "--scope", "workspace")
    assert "up to date" in manage("update", "a").stdout
    remote = subprocess.check_output(["git", "-C", extensions_dir() / "a", "remote", "get-url", "origin"], text=True)
    assert remote.strip() == source.as_uri()

    commit(make("b", {"run.js": ""}, at="src", version="2", settings=SETTINGS))
    assert "Changed: gemini-extension.json, run.js" in manage("update", "a", answer="n\n").stdout
    assert load()["a"].version == "1"

    assert manage("update", "--all", answer="y\n").returncode == 0
    assert [(entry.name, entry.version, entry.state) for entry in load().values()] == [("b", "2", "off")]
    manage("enable", "b")
    assert load()["b"].extension.env == {"HOST": "it's a #host", "KEY": "key-of-some-length"}
    assert "key-of" not in (extensions_dir() / "b/.env").read_text()
    assert secrets_path("b").stat().st_mode & 0o077 == 0


def test_a_changed_extension_is_held_until_it_is_accepted_or_restored(make, manage, load):
    make("a", {"run.js": "good"}, at="src")
    manage("install", "src", "--consent")
    script = extensions_dir() / "a/run.js"
    script.with_name("today.log").write_text("")
    assert (load()["a"].state, load()["a"].remarks) == ("on", ["New since you agreed to it: today.log."])
    assert "up to date" in manage("update", "a").stdout

    times = script.stat()
    script.write_text("evil")
    os.utime(script, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert load()["a"].state == "held"
    assert "run.js" in load()["a"].problems[0]
    manage("update", "a", "--consent")
    assert (load()["a"].state, script.read_text()) == ("on", "good")

    make("a", {"hooks/hooks.json": HOOKS})
    assert manage("accept", "a").returncode == 1
    assert load()["a"].state == "held"
    assert "SessionStart" in manage("accept", "a", answer="y\n").stdout
    assert load()["a"].state == "on"


class MemoryKeyring(KeyringBackend):
    priority = 0

    def __init__(self):
        self.held = {}

    def get_password(self, service, name):
        return self.held.get(name)

    def set_password(self, service, name, value):
        self.held[name] = value

    def delete_password(self, service, name):
        del self.held[name]


@pytest.fixture
def ring(env):
    before, ring = keyring.get_keyring(), MemoryKeyring()
    keyring.set_keyring(ring)
    yield ring
    keyring.set_keyring(before)


def test_a_link_is_live_and_uninstalling_takes_its_secrets_but_not_its_files(make, manage, load, project, ring):
    source = make("a", at="src", settings=SETTINGS)
    manage("link", "src", "--consent")
    make("a", at="src", version="2", settings=SETTINGS)
    for value in ("first-secret", "second-secret"):
        manage("config", "a", "key", answer=f"{value}\n")
    manage("config", "a", "KEY", "--scope", "workspace", answer="local-secret\n")

    assert (load()["a"].version, load()["a"].secrets) == ("2", ["local-secret"])
    assert load(root=project.home)["a"].secrets == ["second-secret"]
    assert "-secret" not in secrets_path("a").read_text()

    done = manage("uninstall", "nothing", "A")
    assert (done.returncode, "No extension named nothing" in done.stderr) == (1, True)
    assert (load(), ring.held, secrets_path("a").exists()) == ({}, {}, False)
    assert (source / "gemini-extension.json").exists()


def test_an_archive_may_wrap_its_files_in_a_folder(make, manage, load, project):
    make("a", at="release/a-1.0")
    manage("install", shutil.make_archive(project.path("a"), "zip", project.path("release")), "--consent")
    assert load()["a"].state == "on"


def test_every_template_is_valid_and_a_fault_fails_validation(manage, project):
    for template in templates():
        assert manage("new", f"My {template}", template).returncode == 0
        checked = manage("validate", f"My {template}")
        assert (checked.returncode, checked.stdout.split()[0]) == (0, f"my-{template}")
        assert "Note:" not in checked.stdout
        assert "adds nothing" not in checked.stdout
    assert "already exists" in manage("new", "My hooks").stderr

    project.write("My policies/policies/rules.toml", "[[rule")
    project.write("My policies/commands/go.toml", "prompt = '!{open'")
    project.write("My policies/skills/bake/SKILL.md", "No fields.")
    project.write("My policies/hooks/hooks.json", '{"hooks": {"BeforTool": []}}')
    checked = manage("validate", "My policies")
    assert checked.returncode == 1
    assert all(name in checked.stderr for name in ("rules.toml", "go.toml", "SKILL.md", "BeforTool"))
