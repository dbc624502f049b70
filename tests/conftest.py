"""Fixtures that put the real server between a scripted model and a scripted editor, and check both wires afterwards."""

import asyncio
import os
import signal
import sys
from unittest import mock

import keyring
import keyring.backend
import pytest

from tests.support.editor import ZED, Editor
from tests.support.every_api import OtherApis
from tests.support.gemini import Model
from tests.support.project import Project
from tests.support.wire import wire_faults


def pytest_configure():
    # A shell's background job ignores Ctrl+C, and so would the servers that tests interrupt.
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    # Likewise a hang-up, under `nohup`. A handler, unlike ignoring, is not inherited.
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) is signal.SIG_IGN:
        signal.signal(signal.SIGHUP, lambda *_: None)


@pytest.fixture
def model():
    model = Model()
    yield model
    model.close()
    assert not model.refusals, "The API refused a request: " + "\n".join(model.refusals)


@pytest.fixture
def other_apis(model):
    """Stand-ins of the other three APIs, which play the script of `model`."""
    apis = OtherApis(model)
    yield apis
    apis.close()
    assert not apis.refusals


@pytest.fixture
def project(model):
    project = Project(model.url)
    yield project
    project.remove()


@pytest.fixture
def env(project):
    """For code that runs in this process: `os.environ`, holding the project's variables and no others."""
    ours = {name: value for name, value in os.environ.items() if name.startswith(("PYTEST_", "ACP_TESTS_"))}
    with mock.patch.dict(os.environ, project.env | ours, clear=True):
        yield os.environ


@pytest.fixture
def vault():
    """The entries of a keyring that this process uses."""

    class Vault(keyring.backend.KeyringBackend):
        priority = 0

        def __init__(self):
            self.keys = {}

        def get_password(self, *entry):
            return self.keys.get(entry)

        def set_password(self, service, user, key):
            self.keys[service, user] = key

        def delete_password(self, *entry):
            del self.keys[entry]

    previous = keyring.get_keyring()
    keyring.set_keyring(vault := Vault())
    yield vault.keys
    keyring.set_keyring(previous)


@pytest.fixture
async def launch(project):
    editors = []

    async def launch(manner=ZED, *flags, mode=None, session=True, capabilities=None):
        """`capabilities` replaces the manner's own. With `session=False` nothing is sent, not even `initialize`."""
        editor = await Editor.start(project, manner, flags, capabilities)
        editors.append(editor)
        if session:
            await editor.new_session()
        if mode:
            await editor.set_mode(mode)
        return editor

    yield launch
    await asyncio.gather(*(editor.close() for editor in editors))
    for editor in editors:
        sys.stderr.write(editor.stderr)  # pytest shows it if the test failed
        if editor.crashes:
            raise editor.crashes[0]
        assert not editor.noise, f"Not protocol, on stdout: {editor.noise[0][:200]!r}"
        faults = wire_faults(editor.frames, editor.asked)
        assert not faults, "\n".join(faults[:10])


@pytest.fixture
async def editor(launch):
    return await launch()


@pytest.fixture
async def open_chat(project):
    from tests.support.chat import TerminalChat

    chats = []

    async def open_chat(*flags, ready=True, **size):
        chats.append(chat := TerminalChat(**size))
        await chat.start(project, *flags)
        if ready:
            await chat.idle("/keys")
        return chat

    yield open_chat
    for chat in chats:
        await chat.close()
    for log in project.home.rglob("acp-server.log"):  # a fault in drawing, or in a key's handler, shows only there
        assert "Traceback" not in log.read_text()


@pytest.fixture
def run_cli(project):
    async def run_cli(*args, stdin=""):
        return await project.run(*project.command, *args, stdin=stdin)

    return run_cli
