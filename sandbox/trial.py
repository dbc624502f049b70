"""Finding out whether a back end works here, by running something harmless."""

import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from sandbox.spec import Backend, Confinement, SandboxError, Wrapped

#: A container engine may have a virtual machine to wake first.
TRIAL_SECONDS = 60
_REASON_CHARACTERS = 600


def try_out(backend: Backend, env: Mapping[str, str]) -> None:
    with tempfile.TemporaryDirectory(prefix="acp-trial-") as folder:
        wrapped = backend.wrap(Confinement(cwd=Path(folder), writable=[Path(folder)]), ["/bin/sh", "-c", ":"], env)
        run_wrapped(wrapped)


def run_wrapped(wrapped: Wrapped) -> None:
    """As `run`, and cleans up after a failure."""
    try:
        run(wrapped.argv, wrapped.env)
    except SandboxError:
        if wrapped.cleanup_argv:
            with suppress(SandboxError):
                run(wrapped.cleanup_argv, wrapped.env)
        raise


def run(argv: Sequence[str], env: Mapping[str, str]) -> None:
    """Raises `SandboxError` with what the program said."""
    # A file, since an engine's daemon could hold a pipe open for ever.
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as output:
        try:
            code = subprocess.call(
                argv, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output, timeout=TRIAL_SECONDS
            )
        except subprocess.TimeoutExpired:
            raise SandboxError(f"It did not answer within {TRIAL_SECONDS} s.") from None
        except OSError as error:
            raise SandboxError(f"{argv[0]} cannot be run: {error.strerror}.") from error
        if code:
            output.seek(0)
            said = " ".join(output.read().split())[:_REASON_CHARACTERS]
            raise SandboxError(f"A trial ended with code {code}: {said.rstrip('.') or 'it printed nothing'}.")
