"""No install needs a compiler on the systems that docs/install.md lists."""

import os
import subprocess
import tomllib
from dataclasses import dataclass
from pathlib import Path

import pytest
from packaging import tags
from packaging.markers import Marker
from packaging.utils import parse_wheel_filename

from tests.support.requirements import requires

ROOT = Path(__file__).parent.parent
PURE_SOURCE = "jsonrpcserver"  # has no wheel, and nothing to compile


@dataclass(frozen=True)
class System:
    triple: str  # as uv names it
    platform: str
    machine: str
    pythons: range = range(11, 16)
    macos: int = 0

    def __str__(self):
        return f"{self.triple}-{self.macos}" if self.macos else self.triple

    def platform_tags(self):
        if self.macos:
            return list(tags.mac_platforms((self.macos, 0), self.machine))
        if self.platform == "win32":
            return [f"win_{self.machine.lower()}"]
        return [f"manylinux_2_{minor}_{self.machine}" for minor in range(5, 29)]

    def markers(self, minor):
        return {
            "sys_platform": self.platform,
            "platform_machine": self.machine,
            "os_name": "nt" if self.platform == "win32" else "posix",
            "python_version": f"3.{minor}",
            "python_full_version": f"3.{minor}.9",
        }


SYSTEMS = [
    System("x86_64-manylinux_2_28", "linux", "x86_64"),
    System("aarch64-manylinux_2_28", "linux", "aarch64"),
    System("x86_64-apple-darwin", "darwin", "x86_64", range(11, 15), macos=13),
    System("x86_64-apple-darwin", "darwin", "x86_64", macos=15),
    System("aarch64-apple-darwin", "darwin", "arm64", range(11, 15), macos=13),
    System("aarch64-apple-darwin", "darwin", "arm64", macos=15),
    System("x86_64-pc-windows-msvc", "win32", "AMD64"),
    System("aarch64-pc-windows-msvc", "win32", "ARM64", range(12, 16)),
]


@pytest.fixture(scope="module")
def locked():
    return tomllib.loads((ROOT / "uv.lock").read_text(encoding="utf-8"))["package"]


def installed(locked, markers):
    """The packages of an install with every extra."""
    [project] = (package for package in locked if package["name"] == "acp-server")
    found, waiting = {}, [{"name": project["name"], "extra": list(project["optional-dependencies"])}]
    while waiting:
        need = waiting.pop()
        key = need["name"], *need.get("extra", ())
        if key not in found and ("marker" not in need or Marker(need["marker"]).evaluate(markers)):
            named = (package for package in locked if package["name"] == need["name"])
            [package] = (each for each in named if need.get("version") in (None, each.get("version")))
            found[key] = package
            waiting += package.get("dependencies", [])
            waiting += [each for extra in key[1:] for each in package.get("optional-dependencies", {}).get(extra, [])]
    return [package for package in found.values() if package is not project]


@pytest.mark.slow
@pytest.mark.parametrize("system", SYSTEMS, ids=str)
def test_each_locked_dependency_has_a_wheel(locked, system):
    for minor in system.pythons:
        python, abi, platforms = (3, minor), f"cp3{minor}", system.platform_tags()
        usable = {*tags.cpython_tags(python, [abi], platforms), *tags.compatible_tags(python, abi, platforms)}

        def has_a_wheel(package, usable=usable):
            names = (wheel["url"].rpartition("/")[2] for wheel in package.get("wheels", []))
            return any(parse_wheel_filename(name)[3] & usable for name in names)

        packages = installed(locked, system.markers(minor))
        assert {package["name"] for package in packages if not has_a_wheel(package)} == {PURE_SOURCE}, f"3.{minor}"


@pytest.mark.install
@pytest.mark.parametrize("system", SYSTEMS, ids=str)
def test_a_fresh_install_picks_only_versions_that_have_wheels(system):
    """uv takes the newest version that is allowed, and would build it though an older one has a wheel."""
    requires("uv")
    env = os.environ | {"MACOSX_DEPLOYMENT_TARGET": f"{system.macos or 13}.0"}
    for minor in (system.pythons[0], system.pythons[-1]):
        line = ["uv", "pip", "compile", "pyproject.toml", "--all-extras", "--quiet", "--no-header", "--no-annotate"]
        line += ["--python-platform", system.triple, "--python-version", f"3.{minor}"]
        only_wheels = ["--only-binary", ":all:", "--no-binary", PURE_SOURCE]

        picked, with_wheels = (
            subprocess.check_output([*line, *more], cwd=ROOT, env=env, text=True).split() for more in ([], only_wheels)
        )

        assert picked == with_wheels, f"3.{minor}"
