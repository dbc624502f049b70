"""Finding the back end that was asked for, or the best one that works here. Each is imported when it is tried."""

import functools
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from sandbox import trial
from sandbox.programs import find_program
from sandbox.spec import DEFAULT_CONTAINER, DEFAULT_IMAGE, PROXY_COMMAND, Backend, Engine, SandboxError

if TYPE_CHECKING:
    from sandbox.lxd import Lxd

Env = Mapping[str, str]

_IMAGE = "GEMINI_SANDBOX_IMAGE"
_LINUX, _MACOS = ("linux",), ("darwin",)


def choose(request: str | bool | None, env: Env) -> Backend | None:
    """None when turned off, or when none was asked for and none works.

    Raises `SandboxError` when one was asked for and cannot start. It may block, so call it in a thread. A back end
    that has worked is not tried again; one that has failed is, since the user may have mended it.
    """
    word = "" if request is None else str(request).strip().lower()
    if word in ("0", "false", "no", "off"):
        return None
    failures = []
    for candidate in _candidates(word, env):
        try:
            if word and env.get(PROXY_COMMAND) and candidate is not _SEATBELT:
                raise SandboxError(f"Only sandbox-exec can keep commands to the proxy of {PROXY_COMMAND}; unset it.")
            return _started(candidate, frozenset(env.items()))
        except SandboxError as error:
            failures.append(f"{candidate.label}: {error}")
    if not word and not (sys.platform in _MACOS and env.get("SEATBELT_PROFILE")):
        return None
    causes = failures or [f"No back end for {word!r} exists on {sys.platform}."]
    raise SandboxError(
        "\n".join(["The sandbox cannot start.", *causes, "GEMINI_SANDBOX=false runs commands without one."])
    )


def passed_over(request: str | bool | None, chosen: Backend | None, env: Env) -> str:
    """If bubblewrap is installed and would have been chosen but cannot start: why, what is lost, and the fix."""
    word = "" if request is None else str(request).strip().lower()
    is_fallback = word in ("", *_ANY) and (chosen is None or chosen.name == _LANDLOCK.label)
    if not (is_fallback and find_program("bwrap", env)):
        return ""
    try:
        _started(_BUBBLEWRAP, frozenset(env.items()))
    except SandboxError as error:
        lost = (
            "Landlock confines commands instead. They see unsaved text only by saving it first, and tools "
            "cannot make folders of their own in ~/.local/share."
            if chosen
            else "Commands are not confined: they have your rights, and see only what is saved."
        )
        return f"bubblewrap is installed but cannot start. {lost}\n\n{error}"
    return ""


@dataclass(frozen=True)
class _Candidate:
    label: str
    platforms: tuple[str, ...]
    build: Callable[[Env], Backend]
    #: What usually helps when the trial fails.
    fix: str
    try_out: Callable[[Any, Env], object] = trial.try_out


@functools.lru_cache(maxsize=32)
def _started(candidate: _Candidate, variables: frozenset[tuple[str, str]]) -> Backend:
    env = dict(variables)
    backend = candidate.build(env)
    try:
        candidate.try_out(backend, env)
    except SandboxError as error:
        raise SandboxError(f"{error} {candidate.fix}") from error
    return backend


def _program(name: str, package: str, env: Env) -> str:
    if found := find_program(name, env):
        return found
    raise SandboxError(f"{name} is not on PATH. Install {package}.")


def _bubblewrap(env: Env) -> Backend:
    from sandbox.bubblewrap import Bubblewrap

    return Bubblewrap(_program("bwrap", "bubblewrap", env))


def _landlock(env: Env) -> Backend:
    from sandbox.landlock import for_this_kernel

    return for_this_kernel()


def _seatbelt(env: Env) -> Backend:
    from sandbox.seatbelt import Seatbelt

    backend = Seatbelt.configured(env)
    if backend.proxy:
        backend.proxy.ensure_running(env)
    return backend


def _lxc(env: Env) -> Backend:
    from sandbox.lxc import Lxc

    if sys.platform == "win32":
        raise SandboxError("Windows has no LXC.")
    return Lxc(_program("lxc-execute", "LXC", env), (os.getuid(), os.getgid()))


def _lxd(env: Env) -> Backend:
    from sandbox import guest
    from sandbox.lxd import Lxd

    container = env.get(_IMAGE, "").strip() or DEFAULT_CONTAINER
    if container.startswith("-"):
        raise SandboxError(f"{_IMAGE} is {container!r}; name a container.")
    return Lxd(_program("lxc", "LXD", env), container, guest.extra_variables(env))


def _try_lxd(backend: "Lxd", env: Env) -> None:
    """A full trial would leave its folder among the container's devices."""
    trial.run([backend.program, "exec", backend.container, "--", "unshare", "--version"], env)


def _container(engine: Engine, *, gvisor: bool = False) -> _Candidate:
    def build(env: Env) -> Backend:
        from sandbox.containers import Container, GVisor

        return (GVisor if gvisor else Container).configured(engine, _program(engine, engine.title(), env), env)

    fix = f"Check that {engine} works, and `{engine} pull` the image ({_IMAGE}, or else {DEFAULT_IMAGE})."
    if gvisor:
        return _Candidate(f"runsc under {engine}", _LINUX, build, f"{fix} It must know runsc as a runtime.")
    return _Candidate(engine, _LINUX + _MACOS, build, fix)


_BUBBLEWRAP = _Candidate(
    "bubblewrap",
    _LINUX,
    _bubblewrap,
    "Allow user namespaces for bwrap, or set GEMINI_SANDBOX=landlock.\n"
    "On Ubuntu 24.04, AppArmor forbids them until you run:\n"
    "`sudo apt install apparmor-profiles && "
    "sudo cp /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/ && "
    "sudo systemctl reload apparmor`",
)
_LANDLOCK = _Candidate("landlock", _LINUX, _landlock, "Install bubblewrap instead.")
_SEATBELT = _Candidate("sandbox-exec", _MACOS, _seatbelt, "It cannot start inside another sandbox.")
_LXC = _Candidate("lxc-execute", _LINUX, _lxc, "An ordinary user needs user namespaces and newuidmap.")
_LXD = _Candidate("lxd", _LINUX, _lxd, f"Launch the container ({_IMAGE}, or else {DEFAULT_CONTAINER}).", _try_lxd)
_DOCKER, _PODMAN = _container("docker"), _container("podman")

_NATIVE = (_BUBBLEWRAP, _LANDLOCK, _SEATBELT)
_ANY = ("1", "true", "yes", "on")
_NAMED: Mapping[str, Sequence[_Candidate]] = {
    "bubblewrap": [_BUBBLEWRAP],
    "bwrap": [_BUBBLEWRAP],
    "landlock": [_LANDLOCK],
    "docker": [_DOCKER],
    "podman": [_PODMAN],
    **dict.fromkeys(("runsc", "gvisor"), (_container("docker", gvisor=True), _container("podman", gvisor=True))),
    "lxc": [_LXD, _LXC],
    "lxc-execute": [_LXC],
    "lxd": [_LXD],
    "sandbox-exec": [_SEATBELT],
    "seatbelt": [_SEATBELT],
    "windows-native": [],
}


def _candidates(word: str, env: Env) -> list[_Candidate]:
    found: Sequence[_Candidate]
    if not word:
        found = _NATIVE
    elif word in _ANY:
        # Whoever names an image wants its programs.
        found = (_DOCKER, _PODMAN) if env.get(_IMAGE) else (*_NATIVE, _DOCKER, _PODMAN)
    elif word == "lxc" and env.get(_IMAGE):
        found = [_LXD]
    elif word in _NAMED:
        found = _NAMED[word]
    else:
        raise SandboxError(f"There is no sandbox named {word!r}. Use true, false or one of {', '.join(_NAMED)}.")
    return [candidate for candidate in found if sys.platform in candidate.platforms]
