"""A real editor fetches things from the internet unasked, so these tests run where there is only loopback."""

import ctypes
import socket
import subprocess
import sys

import pytest

from tests.editors.neovim import Neovim
from tests.editors.zed import Zed
from tests.support import requires
from tests.support.requirements import unavailable
from tests.support.wire import wire_faults

CLONE_NEWNET = 0x40000000


@pytest.fixture(autouse=True)
def loopback_only():
    """Move this thread, and so all that it starts, to a network namespace of its own for the length of the test."""
    if sys.platform != "linux":
        unavailable("netns", "real editors are driven on Linux only")
    requires("ip")
    libc = ctypes.CDLL(None)
    with open("/proc/thread-self/ns/net") as outside:
        if libc.unshare(CLONE_NEWNET):
            unavailable("netns", "a network namespace needs root; run pytest under `unshare --map-root-user --net`")
        try:
            subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
            assert [name for _, name in socket.if_nameindex()] == ["lo"]
            yield
        finally:
            assert libc.setns(outside.fileno(), CLONE_NEWNET) == 0


@pytest.fixture
async def zed(project, tmp_path):
    zed = Zed(project)
    yield zed
    try:
        if zed.display:
            await zed.screenshot(tmp_path / "last.png")
            print(f"Zed's window at the end: {tmp_path / 'last.png'}")  # pytest shows it if the test failed
    finally:
        await zed.close()
    asked = {frame["id"]: frame["method"] for frame in zed.sent if frame.keys() >= {"id", "method"}}
    assert not wire_faults(zed.frames, asked)


@pytest.fixture
async def neovim(project, run_cli):
    neovim = Neovim(project)
    assert (await run_cli("setup", "neovim", "--write")).returncode == 0
    yield neovim
    await neovim.close()


@pytest.fixture
async def vscode(project, tmp_path, tmp_path_factory):
    from tests.editors.vscode import VsCode  # the default run has no need of Playwright

    vscode = VsCode(project, tmp_path_factory.getbasetemp() / "vscode-extensions")
    yield vscode
    try:
        if vscode.page:
            await vscode.page.screenshot(path=tmp_path / "last.png")
            print(f"VS Code's window at the end: {tmp_path / 'last.png'}")
    finally:
        await vscode.close()
