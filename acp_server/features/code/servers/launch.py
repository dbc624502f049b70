"""The command line of a language server: no network, no secrets, and nothing writable but its own cache. Blocks."""

import hashlib
import os

import platformdirs

from acp_server import NAME
from acp_server.base.command_lines import tethered
from acp_server.base.environment import VariableFilter, command_environment
from acp_server.base.private_files import PRIVATE_FOLDER
from acp_server.config.paths import real_path
from acp_server.features.code.servers.errors import ServerError
from acp_server.features.code.servers.table import Installed
from acp_server.features.shell.sandboxing.places import UserFolders
from sandbox import Backend, Confinement, SandboxError, Wrapped, choose

UNCONFINED = (
    "nothing here can confine it and turn off its network. Install bubblewrap, or set GEMINI_SANDBOX=false to run "
    "servers and commands with your rights"
)
#: So that a tool says at once what is missing, and does not wait for a network that is off.
_OFFLINE = {"GOPROXY": "off", "CARGO_NET_OFFLINE": "true", "UV_OFFLINE": "1", "npm_config_offline": "true"}


def offline_backend() -> Backend | None:
    """The system's own sandbox, whichever one commands use: a container would not have the user's servers."""
    try:
        backend = choose(None, os.environ)
    except SandboxError:
        return None
    return backend if backend and backend.can_go_offline else None


def command_line(server: Installed, variables: VariableFilter, *, may_run_unconfined: bool) -> Wrapped:
    """Raises `ServerError` or `OSError`."""
    digest = hashlib.sha256(os.fsencode(real_path(server.root))).hexdigest()[:16]
    # Not the user's caches, where the project's code could leave something that a later build would run.
    cache = platformdirs.user_cache_path(NAME, appauthor=False) / "language-servers" / f"{server.spec.name}-{digest}"
    cache.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
    own = dict.fromkeys(("TMPDIR", "XDG_CACHE_HOME"), str(cache))
    own |= {name: str(cache / name.lower()) for name in ("GOCACHE", "GOPLSCACHE", "CARGO_TARGET_DIR")}
    env = command_environment(os.environ, variables) | _OFFLINE | own
    env.pop("SSH_AUTH_SOCK", None)
    argv = [server.program, *server.spec.command[1:]]
    if backend := offline_backend():
        agent = [real_path(server.root / name) for name in filter(None, [os.environ.get("SSH_AUTH_SOCK")])]
        hidden = [*UserFolders(os.environ).secrets(), *agent]
        try:
            confinement = Confinement(cwd=server.root, writable=[cache], hidden=hidden, network=False)
            wrapped = backend.wrap(confinement, argv, env)
        except SandboxError as error:
            raise ServerError(f"could not be confined ({error})") from error
        argv, env = wrapped.argv, wrapped.env
    elif not may_run_unconfined:
        raise ServerError(f"was not started, since {UNCONFINED}")
    return Wrapped(tethered(argv, ends_with_input=True), env)
