"""Back ends that cannot run here, checked by what they would run."""

import os
import re
import shlex
import socket
import subprocess
import sys
import time
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import pytest

from sandbox import Confinement, SandboxError
from sandbox.containers import Container, GVisor
from sandbox.lxd import Lxd
from sandbox.proxy import Proxy
from sandbox.seatbelt import PROFILES, Seatbelt
from sandbox.spec import PROXY_COMMAND

SHELL = ["/opt/homebrew/bin/bash", "-c", "make"]
ENV = {"PATH": "/usr/bin:/bin", "TOKEN": "it's\nsecret"}


@pytest.fixture
def confinement(tmp_path):
    project = tmp_path / 'app") (allow default'
    for folder in (project / ".git/hooks", tmp_path / "home/.ssh", tmp_path / "data"):
        folder.mkdir(parents=True)
    return Confinement(
        cwd=project, writable=[project], protected=[project / ".git/hooks"], hidden=[tmp_path / "home/.ssh"]
    )


def values(argv, option):
    return [value for name, value in pairwise(argv) if name == option]


def test_docker_takes_the_users_image_flags_mounts_and_variables(confinement, tmp_path):
    settings = {
        "GEMINI_SANDBOX_IMAGE": "tools:1",
        "SANDBOX_FLAGS": "--label 'a b'",
        "SANDBOX_MOUNTS": f" {tmp_path}/data:/data , {tmp_path}/home:rw,",
        "SANDBOX_ENV": "MODE=a=b",
    }

    wrapped = Container.configured("docker", "/bin/docker", settings).wrap(confinement, SHELL, ENV)

    assert wrapped.argv[-8:] == ["--label", "a b", "--entrypoint", "bash", "--", "tools:1", "-c", "make"]
    assert values(wrapped.argv, "--volume") == [f"{tmp_path}/data:/data:ro"]
    assert values(wrapped.argv, "--mount")[-2:] == [
        f'"type=bind","source={tmp_path}/home","target={tmp_path}/home"',
        f'"type=tmpfs","target={tmp_path}/home/.ssh","ro"',
    ]
    assert (values(wrapped.argv, "--env"), wrapped.env["MODE"]) == (["TOKEN", "MODE"], "a=b")
    assert wrapped.cleanup_argv == ["/bin/docker", "rm", "--force", *values(wrapped.argv, "--name")]


def test_a_mount_at_another_path_may_not_expose_what_is_hidden(confinement, tmp_path):
    backend = Container.configured("docker", "/bin/docker", {"SANDBOX_MOUNTS": f"{tmp_path}/home:/mnt"})

    with pytest.raises(SandboxError, match=r"would expose .*\.ssh through /mnt"):
        backend.wrap(confinement, SHELL, ENV)


def test_docker_is_told_to_use_gvisor(confinement):
    argv = GVisor("docker", "/bin/docker").wrap(replace(confinement, network=False), SHELL, ENV).argv

    assert (argv[1], values(argv, "--runtime"), values(argv, "--network")) == ("run", ["runsc"], ["none"])


def test_lxd_shares_the_folders_and_gets_the_environment_through_stdin(confinement, tmp_path):
    client = tmp_path / "lxc"
    client.write_text('#!/bin/sh\ncase "$1 $3" in *get) exit 1;; exec*) cat >"$0.in";; esac; echo "$@" >>"$0.log"')
    client.chmod(0o755)
    wrapped = Lxd(str(client), "box").wrap(replace(confinement, network=False), SHELL, ENV)

    subprocess.run(wrapped.argv, env=wrapped.env, check=True)

    *added, started = (tmp_path / "lxc.log").read_text().splitlines()
    assert [re.search(r"path=(.*) required=false readonly=(\w+)", line).groups() for line in added] == [
        (f"{confinement.cwd}", "false"),
        (f"{confinement.cwd}/.git", "false"),
        (f"{confinement.cwd}/.git/hooks", "true"),
    ]
    assert started.startswith(f"exec box --mode non-interactive --cwd {confinement.cwd} -- sh")
    assert started.endswith("--kill-child --mount-proc --net -- bash -c make")
    assert shlex.split((tmp_path / "lxc.in").read_text()) == ["export", f"TOKEN={ENV['TOKEN']}"]
    assert "secret" not in " ".join(wrapped.argv)
    assert wrapped.cleanup_argv[-1] in started


def test_lxd_refuses_to_share_a_folder_with_a_secret_in_it(confinement, tmp_path):
    with pytest.raises(SandboxError, match="LXD cannot hide"):
        Lxd("/bin/lxc").wrap(replace(confinement, writable=[tmp_path]), SHELL, ENV)


@pytest.mark.parametrize("name", PROFILES)
def test_seatbelt_profiles(confinement, name):
    backend = Seatbelt.configured({"SEATBELT_PROFILE": name, "HTTPS_PROXY": "http://me:secret@localhost:3128"})
    wrapped = backend.wrap(confinement, SHELL, ENV)
    [profile] = values(wrapped.argv, "-p")
    paths = {Path(path): key for key, path in (pair.split("=", 1) for pair in values(wrapped.argv, "-D"))}

    def position(rule, path):
        return profile.index(rule.format(f'(param "{paths[path]}")'))

    assert profile.startswith("(version 1)\n(deny default)")
    assert profile.count("(") == profile.count(")")
    assert "allow default" not in profile
    assert set(re.findall(r'param "(\w+)"', profile)) == set(paths.values())
    assert (
        position("(allow file-read* file-write* (subpath {}))", confinement.cwd)
        < position("(deny file-write* (subpath {}))", confinement.protected[0])
        < position("(deny file-read* file-write* (subpath {}))", confinement.hidden[0])
        < position("(deny file-write-unlink (literal {}))", confinement.cwd / ".git")
    )
    assert profile.rindex("(allow sysctl-read") < profile.index('(deny sysctl-read (sysctl-name-regex #"procargs"))')
    assert profile.rfind("(allow process-info*)") < profile.index("(deny process-info-pidinfo)")
    assert ("(allow file-read*)" in profile) is not name.startswith("strict")
    assert ("com.apple.FSEvents" in profile) is name.startswith("permissive")
    proxied = name.endswith("proxied")
    assert re.findall(r"remote \w+ \"(.*?)\"", profile) == ["localhost:3128" if proxied else "*:*"]
    assert ("http_proxy" in wrapped.env) is proxied
    assert "secret" not in " ".join(wrapped.argv)
    assert "(remote" not in backend.wrap(replace(confinement, network=False), SHELL, ENV).argv[2]


def seatbelt_rules(confinement, profile="permissive-open", **env):
    """The profile's lines, with each parameter's path in its place."""
    argv = Seatbelt.configured({"SEATBELT_PROFILE": profile}).wrap(confinement, SHELL, ENV | env).argv
    paths = dict(pair.split("=", 1) for pair in values(argv, "-D"))
    return re.sub(r'\(param "(\w+)"\)', lambda found: paths[found[1]], argv[2]).splitlines()


def test_seatbelt_names_paths_as_the_kernel_does_even_before_they_exist(tmp_path):
    (real := tmp_path / "private/var").mkdir(parents=True)
    (link := tmp_path / "var").symlink_to("private/var")

    rules = seatbelt_rules(Confinement(cwd=link, writable=[link], hidden=[link / "new/key"]))

    assert f"(allow file-read* file-write* (subpath {real}))" in rules
    assert f"(deny file-read* file-write* (subpath {real}/new/key))" in rules
    assert str(link) not in "".join(rules)


def test_seatbelt_opens_the_ssh_agent_only_with_the_open_network(confinement, tmp_path):
    agent = str(tmp_path / "agent.sock")
    rule = f"(allow network-outbound (literal {agent}))"

    assert rule in seatbelt_rules(confinement, SSH_AUTH_SOCK=agent)
    assert rule not in seatbelt_rules(confinement, "permissive-proxied", SSH_AUTH_SOCK=agent)
    assert rule not in seatbelt_rules(replace(confinement, network=False), SSH_AUTH_SOCK=agent)


def test_strict_seatbelt_shows_gits_config_but_not_its_credentials(confinement, tmp_path):
    folder = tmp_path / "home/.config/git"

    rules = seatbelt_rules(
        replace(confinement, hidden=[folder / "credentials"]), "strict-open", HOME=f"{tmp_path}/home"
    )

    shown = rules.index(f"(allow file-read* (subpath {folder}))")
    assert shown < rules.index(f"(deny file-read* file-write* (subpath {folder}/credentials))")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"SEATBELT_PROFILE": "lax"}, "use one of permissive-open"),
        ({"SEATBELT_PROFILE": "strict-proxied", "https_proxy": "http://localhost:x"}, "set https_proxy like"),
    ],
)
def test_bad_seatbelt_settings_are_named(settings, message):
    with pytest.raises(SandboxError, match=message):
        Seatbelt.configured(settings)


def test_the_proxy_command_runs_for_as_long_as_its_starter_does():
    with socket.create_server(("127.0.0.1", 0)) as spare:
        address = spare.getsockname()
    serve = f"import socket, time; server = socket.create_server({address}); time.sleep(60)"
    env = {**os.environ, "HTTPS_PROXY": "{}:{}".format(*address), PROXY_COMMAND: "exit 3"}
    with pytest.raises(SandboxError, match="failed without listening"):
        Proxy.configured(env).ensure_running(env)

    def listening():
        with socket.socket() as client:
            return client.connect_ex(address) == 0

    env[PROXY_COMMAND] = shlex.join([sys.executable, "-c", serve])
    start = "from os import environ; from sandbox.proxy import Proxy; Proxy.configured(environ).ensure_running(environ)"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", f"{start}; input('up')"], env=env, **pipes) as starter:
        assert starter.stdout.read(2) == b"up"
        assert listening()
        starter.kill()

    deadline = time.monotonic() + 30
    while listening():
        assert time.monotonic() < deadline
        time.sleep(0.02)
