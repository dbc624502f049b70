"""Runs pytest in Windows CPython, under Wine: `python -m tests.windows.wine [PYTEST ARGUMENTS]`.

Python and PowerShell come from conda-forge, and are kept in a cache. Wine's prefix and home last for one run.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

REPOSITORY = Path(__file__).parent.parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "acp-server-ci" / "windows"
PROGRAMS = ("wine", "wineserver", "x86_64-w64-mingw32-gcc", "micromamba", "uv", "git")

# Wheels that are built with Rust need this library, which Wine 8 lacks.
_BCRYPT_PRIMITIVES = """
#include <windows.h>
BOOLEAN NTAPI SystemFunction036(PVOID, ULONG);
__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE data, SIZE_T size) { return SystemFunction036(data, size); }
"""


def install():
    library = CACHE / "bcryptprimitives.dll"
    if not library.exists():
        shutil.rmtree(CACHE, ignore_errors=True)
        packages = ["--platform", "win-64", "-c", "conda-forge", "python=3.11", "powershell=7.5"]
        subprocess.run(["micromamba", "create", "--yes", "-p", CACHE, *packages], check=True)
        build = ["x86_64-w64-mingw32-gcc", "-shared", "-o", library, "-x", "c", "-", "-ladvapi32"]
        subprocess.run(build, input=_BCRYPT_PRIMITIVES, text=True, check=True)
    export = ["uv", "export", "--quiet", "--frozen", "--no-emit-project", "--no-hashes"]
    locked = subprocess.check_output(export, cwd=REPOSITORY)
    target = ["--python-platform", "x86_64-pc-windows-msvc", "--python-version", "3.11"]
    target += ["--target", CACHE / "Lib" / "site-packages"]
    subprocess.run(["uv", "pip", "install", "--quiet", *target, "-r", "-"], input=locked, cwd=CACHE, check=True)


def run(arguments):
    """pytest's exit code. Its output goes to ours."""
    with tempfile.TemporaryDirectory(prefix="acp-wine-") as scratch:
        env = _environment(Path(scratch))
        try:
            _wine(["wineboot", "--init"], env | {"WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe="})
            _wine(["reg", "add", r"HKCU\Software\Wine", "/v", "Version", "/d", "win10", "/f"], env)
            shares = Path(scratch, "prefix/dosdevices/unc/localhost")
            shares.mkdir(parents=True)
            (shares / "c$").symlink_to(Path(scratch, "prefix/drive_c"))
            _make_repository(Path(scratch, "repository"), env)
            # pytest's bytecode names its source file, so that of the two systems must not mix.
            python = [CACHE / "python.exe", "-X", "utf8", "-X", f"pycache_prefix={_for_wine(CACHE / 'bytecode')}"]
            return _wine([*python, "-m", "pytest", "-n", "0", "-p", "no:cacheprovider", *arguments], env)
        finally:
            for option in ("--kill", "--wait"):  # only this prefix's processes
                subprocess.run(["wineserver", option], env=env)


def _environment(scratch):
    (scratch / "home").mkdir()
    return {
        "PATH": os.environ["PATH"],
        "LANG": "C.UTF-8",
        "HOME": str(scratch / "home"),
        "WINEPREFIX": str(scratch / "prefix"),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "amsi,mshtml,winemenubuilder.exe=",
        "WINEPATH": ";".join(_for_wine(CACHE / folder) for folder in ("", "Library/bin", "powershell")),
        "PYTHONPATH": _for_wine(REPOSITORY),
        "ACP_TESTS_REQUIRE": "pwsh",
        "ACP_TESTS_GIT_FOLDER": _for_wine(scratch / "repository" / ".git"),
    }


def _make_repository(folder, env):
    """Wine has no git, so its tests copy this."""
    from tests.windows.repository import make_repository

    folder.mkdir()
    make_repository(folder, env)


def _wine(argv, env):
    # Python under Wine cannot start unless all three streams are pipes.
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(["wine", *argv], env=env, cwd=REPOSITORY, **pipes) as process:
        os.set_blocking(process.stdout.fileno(), False)  # Wine's services keep the pipe open after the program ends
        while True:
            try:
                return process.wait(0.2)
            except subprocess.TimeoutExpired:
                pass
            finally:
                print((process.stdout.read() or b"").decode(errors="replace"), end="", flush=True)


def _for_wine(path):
    return "Z:" + str(path).replace("/", "\\")


if __name__ == "__main__":
    install()
    sys.exit(run(sys.argv[1:] or ["tests/windows"]))
