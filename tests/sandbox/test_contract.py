"""What every Linux back end promises, checked by running it."""

import marshal
import os
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import anyio
import pytest

from acp_server.base.runner import frames
from acp_server.features.shell.launch import child_runner
from sandbox import Confinement, choose

# Perl is on every Debian and needs no module for this. 1 is AF_UNIX, and SOCK_STREAM too.
CONNECT_UNIX = """perl -e 'socket(S, 1, 1, 0); connect(S, pack("Sa108", 1, $ARGV[0])) or exit 1' """


class Box:
    """A project with an awkward name, and a folder outside it."""

    def __init__(self, backend, env, root):
        self.backend, self.env, self.root = backend, env, root
        self.project, self.outside = root / 'my "app", v=1: é', root / "outside"
        for folder in (self.project, self.outside):
            folder.mkdir()
        self.confinement = Confinement(cwd=self.project, writable=[self.project], readable=[self.outside])

    def confine(self, **changes):
        self.confinement = replace(self.confinement, **changes)

    def wrap(self, script, **variables):
        return self.backend.wrap(self.confinement, ["/bin/bash", "-c", script], self.env | variables)

    def run(self, script, **variables):
        return self.start(self.wrap(script, **variables))

    def start(self, wrapped):
        return subprocess.run(
            wrapped.argv, env=wrapped.env, cwd=self.project, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )

    def succeeding(self, *scripts):
        """Those of the scripts that succeed, all tried in one sandbox."""
        tries = (f"if ({script}) >/dev/null; then echo {index}; fi" for index, script in enumerate(scripts))
        result = self.run("\n".join(tries))
        assert result.returncode == 0, result.stderr
        return [scripts[int(index)] for index in result.stdout.split()]


@pytest.fixture
def box(chosen):
    # Short, for the sake of socket addresses.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as root:
        yield Box(*chosen, Path(root))


def write(path, text="text"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def listen(path):
    server = socket.socket(socket.AF_UNIX)
    server.bind(str(path))
    server.listen()
    return server


@contextmanager
def mounted(folder):
    folder.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "tmpfs", folder], capture_output=True).returncode:
        pytest.skip("this user cannot mount")
    try:
        yield folder
    finally:
        subprocess.run(["umount", folder], check=True)


def test_writes_succeed_inside_and_fail_outside(box):
    kept = write(box.outside / "kept")
    allowed = ["mkdir a b && echo new >a/f && mv a/f b/f", f"cat {kept}", ": >/dev/null"]
    refused = [
        f"echo x >{kept}",
        f"echo x >{box.outside}/new",
        f"rm -f {kept}",
        f"ln -s {kept} link && echo x >link",
        f"ln {kept} hard && echo x >hard",
    ]

    assert box.succeeding(*allowed, *refused) == allowed
    assert (box.project / "b/f").read_text() == "new\n"
    assert (box.project / "b/f").stat().st_uid == os.getuid()
    assert [path.read_text() for path in box.outside.iterdir()] == ["text"]


@pytest.mark.container
@pytest.mark.parametrize("name", ["disk", "disk 1\\040\t*"])
def test_a_disk_mounted_in_a_read_only_folder_is_read_only(box, name):
    with mounted(box.outside / name) as disk, mounted(box.project / name) as own:
        kept = write(disk / "kept")
        allowed = [f"cat '{kept}'", f"echo x >'{own}/new'"]

        assert box.succeeding(*allowed, f"echo x >'{kept}'", f"echo x >'{disk}/new'") == allowed


@pytest.mark.container
def test_a_disk_mounted_in_a_hidden_folder_stays_hidden(box):
    (box.outside / "private").mkdir()
    box.confine(hidden=[box.outside / "private"])

    with mounted(box.outside / "private/disk") as disk:
        assert box.succeeding("true", f"cat {write(disk / 'key')}") == ["true"]


@pytest.mark.container
def test_a_disk_mounted_in_a_read_only_volume_is_read_only(podman_env, tmp_path):
    volume = tmp_path / "volume"
    volume.mkdir()
    box = Box(choose("podman", podman_env | {"SANDBOX_MOUNTS": f"{volume}:/data"}), podman_env, tmp_path)

    with mounted(volume / "disk") as disk:
        write(disk / "kept")

        assert box.succeeding("cat /data/disk/kept", "echo x >/data/disk/new") == ["cat /data/disk/kept"]


@pytest.mark.container
def test_disks_may_go_while_a_command_is_about_to_start(box):
    with mounted(box.outside / "disk"), mounted(box.root / "removed") as removed:
        wrapped = box.wrap("echo ran")
    removed.rmdir()

    result = box.start(wrapped)

    assert (result.stdout, result.stderr) == ("ran\n", "")


def test_output_exit_code_and_environment_pass_through_but_values_stay_off_the_command_line(box):
    value = "two words\n'quoted' $HOME"
    script = 'printf %s "$VALUE"; echo oops >&2; exit 7'

    result = box.run(script, VALUE=value, **{"BASH_FUNC_f%%": "() { :; }", "odd.name": ""})

    assert (result.returncode, result.stdout, result.stderr) == (7, value, "oops\n")
    assert "two words" not in " ".join(box.wrap(script, VALUE=value).argv)


def test_hidden_files_and_folders_cannot_be_read(box):
    key, token = write(box.outside / "ssh/key", "secret"), write(box.outside / "token", "secret")
    inner = write(box.project / "private/key", "secret")
    (box.outside / "alias").symlink_to(key.parent)
    write(box.outside / "public", "public")
    box.confine(hidden=[box.outside / "alias", token, inner.parent, box.outside / "absent"])

    result = box.run(f"cat {key} {token} private/key {box.outside}/alias/key {box.outside}/public; ls {key.parent}")

    assert result.stdout == ("publickey\n" if box.backend.name == "landlock" else "public")
    assert not (box.outside / "absent").exists()


def test_a_path_granted_inside_a_hidden_folder_is_all_that_shows(box):
    key, hosts = write(box.outside / "ssh/key"), write(box.outside / "ssh/known_hosts")
    log = write(box.outside / "ssh/logs/1")
    box.confine(hidden=[key.parent], writable=[box.project, hosts, log.parent], protected=[log.parent])
    allowed = [f"cat {hosts} {log}", f"echo more >>{hosts}"]

    assert box.succeeding(*allowed, f"cat {key}", f"echo x >{key.parent}/new", f"echo x >{log}") == allowed
    assert hosts.read_text() == "textmore\n"


def test_hidden_sockets_cannot_be_reached(box):
    if any("hidden Unix sockets can still" in sentence for sentence in box.backend.shortcomings):
        pytest.skip("this kernel's Landlock does not cover Unix sockets")
    (box.outside / "run").mkdir()
    paths = [box.outside / name for name in ("open.sock", "agent.sock", "run/bus.sock")]
    box.confine(hidden=[paths[1], paths[2].parent])
    tries = [CONNECT_UNIX + str(path) for path in paths]

    with listen(paths[0]), listen(paths[1]), listen(paths[2]):
        reached = box.succeeding(*tries)

    assert reached == ([] if box.backend.name == "runsc" else tries[:1])  # gVisor passes no socket of the host's


def test_protected_paths_survive_writes_and_the_renaming_of_their_parents(box):
    if box.backend.name == "landlock":
        assert any("cannot be protected" in sentence for sentence in box.backend.shortcomings)
        return
    hook, config = write(box.project / "lib/.git/hooks/pre-commit"), write(box.project / "lib/.git/config")
    box.confine(protected=[hook.parent, config, box.project / "absent"])
    allowed = ["cat lib/.git/config", "echo x >lib/.git/index.lock && mv lib/.git/index.lock lib/.git/index"]
    refused = [
        "echo x >lib/.git/config",
        "echo x >lib/.git/hooks/post-commit",
        "echo x >lib/.git/new && mv lib/.git/new lib/.git/config",
        "mv lib/.git/hooks lib/.git/old",
        "mv lib/.git lib/old",
        "mv lib old",
    ]

    assert box.succeeding(*allowed, *refused) == allowed
    assert (list(hook.parent.iterdir()), config.read_text()) == ([hook], "text")
    assert not (box.project / "absent").exists()


def test_a_process_left_behind_does_not_hold_the_command_up(box):
    outlives = not any("left behind" in sentence for sentence in box.backend.shortcomings)

    result = box.run(f"(sleep {0.1 if outlives else 20}; echo late) & exit 3")

    assert (result.returncode, result.stdout) == (3, "late\n" if outlives else "")


def test_commands_hold_no_capabilities(box):
    assert "CapEff:\t0000000000000000" in box.run("cat /proc/self/status").stdout


@pytest.mark.parametrize("network", [True, False])
def test_the_network_switch(box, network):
    if not network and any("network cannot be turned off" in sentence for sentence in box.backend.shortcomings):
        pytest.skip("this kernel's Landlock does not cover TCP")
    box.confine(network=network)
    with socket.create_server(("127.0.0.1", 0)) as server:
        assert bool(box.succeeding(f"echo hi >/dev/tcp/127.0.0.1/{server.getsockname()[1]}")) is network


def test_an_overlay_stands_in_for_the_file_and_takes_its_writes(box):
    if not box.backend.can_overlay:
        assert any("unsaved text" in sentence for sentence in box.backend.shortcomings)
        return
    real, copy = write(box.project / "app.py", "saved"), write(box.root / "copies/1", "unsaved")
    guarded, secret = write(box.project / "rules", "saved"), write(box.project / "private/key", "saved")
    other = write(box.root / "copies/2", " rules")
    overlays = {real: copy, guarded: other, secret: other, box.project / "absent": other}
    box.confine(overlays=overlays, protected=[guarded], hidden=[secret.parent])

    result = box.run("cat app.py rules private/key; echo formatted >app.py; echo x >rules")

    assert result.stdout == "unsaved rules", result.stderr
    assert (real.read_text(), copy.read_text(), other.read_text()) == ("saved", "formatted\n", " rules")
    assert not (box.project / "absent").exists()


@pytest.mark.parametrize("kind", ["socket", "file"])
def test_temporary_files_are_real_and_can_be_read_back_beside_a_hidden_one(box, kind):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, listen(Path(folder, "socket")):
        hidden = write(Path(folder, "file")).with_name(kind)
        box.confine(writable=[box.project, Path(folder)], hidden=[hidden])

        made = box.run('f=$(mktemp) && echo kept >"$f" && grep -l kept "$f"', TMPDIR=folder)

        assert Path(made.stdout.strip()).read_text() == "kept\n", made.stderr
        assert box.succeeding(f"grep text {hidden}") == []


def test_a_file_named_inside_a_hidden_folder_is_read_and_its_neighbours_are_not(box):
    shown, other = write(box.outside / "private/config"), write(box.outside / "private/key")
    box.confine(hidden=[shown.parent], readable=[box.outside, shown])

    assert box.succeeding(f"cat {shown}", f"cat {other}", f"echo >{shown}") == [f"cat {shown}"]


def test_an_extensible_folder_never_lets_what_it_holds_be_changed(box):
    kept = write(box.outside / "old/kept")
    box.confine(extensible=[box.outside])
    make = f"mkdir {box.outside}/new && echo x >{box.outside}/new/state"

    done = box.succeeding(make, f"echo x >{kept}", f"mv {kept.parent} {box.outside}/moved")

    assert done == ([make] if box.backend.name in ("bubblewrap", "lxc") else [])
    assert kept.read_text() == "text"


def test_a_granted_device_opens(box):
    if box.backend.name not in ("bubblewrap", "landlock") or not os.access("/dev/fuse", os.R_OK | os.W_OK):
        pytest.skip("needs a back end that passes devices on, and /dev/fuse")
    opens = "test -c /dev/fuse && : <>/dev/fuse"
    assert box.succeeding(opens, "echo >/dev/new") == []

    box.confine(writable=[box.project, Path("/dev/fuse")])

    assert box.succeeding(opens) == [opens]


@pytest.mark.parametrize("ending", ["cancel", "the server goes"])
async def test_nothing_is_left_of_a_stubborn_command(box, ending):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(30)
        # A child in a group of its own, deaf to SIGTERM, holds a connection for as long as it lives.
        port = server.getsockname()[1]
        wrapped = box.wrap(f"trap '' TERM; set -m; (exec 3<>/dev/tcp/127.0.0.1/{port}; sleep 300) & sleep 300")
        spec = (wrapped.argv, str(box.project), wrapped.env, b"", False, wrapped.cleanup_argv)

        async with child_runner(box.env) as (_, line):
            await line.send(frames.pack(frames.SPEC, marshal.dumps(spec)))
            connection, _ = server.accept()
            if ending == "cancel":
                await line.send_eof()
                with anyio.fail_after(30):
                    async for _ in line:
                        pass

        with connection:
            connection.settimeout(30)
            assert connection.recv(1) == b""
    if box.backend.name in ("podman", "runsc"):
        listed = subprocess.check_output(["podman", "ps", "--all", "--format", "{{.Names}}"], env=box.env, text=True)
        assert wrapped.cleanup_argv[-1] not in listed
    if box.backend.name == "lxc":
        assert not list(Path("/sys/fs/cgroup").rglob(f"*{wrapped.cleanup_argv[-1]}"))
