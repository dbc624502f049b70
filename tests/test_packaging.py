"""What a user installs: the wheel's content, the command's imports, the extras, completion and the registry's entry."""

import asyncio
import json
import os
import re
import shlex
import subprocess
import sys
import tomllib
import zipfile
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from hatchling.builders.wheel import WheelBuilder

from acp_server import NAME, VERSION
from acp_server.base.installation import EXTRAS, advice
from tests.support import requires
from tests.support.gemini import read, replace, say, shell
from tests.support.project import kill_group
from tests.support.waiting import PATIENCE

ROOT = Path(__file__).parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
PACKAGES = {"acp_server", "ide_companion", "sandbox"}
UV_TOOL = ["uv", "tool", "install"]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    [path] = WheelBuilder(str(ROOT)).build(directory=str(tmp_path_factory.mktemp("dist")), versions=["standard"])
    return Path(path)


def plant_namesakes(project):
    for name in ("json.py", "argparse.py", "anyio.py", "sandbox/__init__.py", "ide_companion.py"):
        project.write(name, f"raise SystemExit('The project supplied {name}')")


async def assert_it_edits_tests_and_commits(launch, project, model):
    """In a repository with a failing test, with default settings and a user who allows each step once."""

    async def git(*words):
        result = await project.run("git", *words)
        assert result.returncode == 0, result.stderr
        return result.stdout

    project.write("~/.gitconfig", "[user]\nname = Test\nemail = test@example.com\n")
    project.write(".gitignore", "__pycache__/\n")
    project.write("total.py", "def total(a, b):\n    return a - b\n")
    project.write("check.py", "from total import total\n\nassert total(2, 3) == 5\nprint('Passed')\n")
    for words in (["init"], ["add", "."], ["commit", "-m", "Add up"]):
        await git(*words)
    check = shell(shlex.join([sys.executable, "-B", "check.py"]))
    steps = [check, read("total.py"), replace("total.py", "a - b", "a + b"), check]
    model.will(*steps, shell("git commit -am 'Mend the total'"), shell("touch ~/outside"), say("Mended."))
    editor = await launch()

    assert await editor.prompt("Mend the total, and commit.") == "end_turn"

    before, _, _, after, _, outside = (turn.results[0] for turn in model.turns[-6:])
    assert "AssertionError" in before
    assert "Passed" in after
    assert "Read-only file system" in outside or "Permission denied" in outside or "not permitted" in outside
    assert not project.path("~/outside").exists()
    assert len(editor.dialogs) == 5
    assert await git("log", "--format=%s") == "Mend the total\nAdd up\n"
    assert "a + b" in await git("show", "HEAD:total.py")
    assert await git("status", "--porcelain") == ""
    await editor.close()


def test_the_wheel_has_every_prompt_policy_page_and_schema_and_nothing_else(wheel):
    def files(folder, pattern="**/*"):
        found = (path for path in (ROOT / folder).glob(pattern) if path.is_file() and "__pycache__" not in path.parts)
        return {path.relative_to(ROOT).as_posix() for path in found}

    code = files("acp_server") | files("sandbox") | files("ide_companion", "*") | files("ide_companion/bridge")
    extension = (files("ide_companion/vscode", pattern) for pattern in ("*", "media/*", "src/**/*"))
    manual = files("docs", "*.md") | files("protocol-schemas", "*.json") | files("protocol-schemas", "*.md")

    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}

    assert packed == code.union(*extension) | {f"acp_server/{name}" for name in manual}


def test_no_dependency_has_a_top_level_name_of_ours():
    owners = metadata.packages_distributions()

    assert {owner for package in PACKAGES for owner in owners.get(package, [])} <= {NAME}
    assert not PACKAGES & sys.stdlib_module_names


@pytest.mark.parametrize("name", ["uv.lock", "tests/package-lock.json", "ide_companion/vscode/package-lock.json"])
def test_a_lock_file_downloads_from_public_registries_only(name):
    sources = re.findall(r'(?:\b(?:url|registry) = |"resolved": )"([^"]+)"', (ROOT / name).read_text(encoding="utf-8"))

    assert {urlsplit(url).netloc for url in sources} <= {"pypi.org", "files.pythonhosted.org", "registry.npmjs.org"}


@pytest.mark.parametrize("as_module", [True, False])
async def test_a_projects_own_modules_are_not_imported_in_place_of_ours(project, as_module):
    plant_namesakes(project)
    project.env["PYTHONPATH"] = "."
    command = [sys.executable, "-m", "acp_server"] if as_module else project.command

    result = await project.run(*command, "doctor", "--help")

    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    ("origin", "words"),
    [
        ({"url": ROOT.as_uri(), "dir_info": {}}, [f"{NAME}[a2a,telemetry] @ {ROOT.as_uri()}"]),
        ({"url": ROOT.as_uri(), "dir_info": {"editable": True}}, ["--editable", f"{ROOT}[a2a,telemetry]"]),
        (
            {"url": "https://git.example/a", "vcs_info": {"vcs": "git", "commit_id": "1", "requested_revision": "v2"}},
            [f"{NAME}[a2a,telemetry] @ git+https://git.example/a@v2"],
        ),
        ({"url": (ROOT / "deleted.whl").as_uri(), "archive_info": {}}, [".[a2a,telemetry]"]),
        ({}, [".[a2a,telemetry]"]),
    ],
)
def test_an_extra_is_added_from_where_this_copy_came_and_never_by_bare_name(origin, words):
    command = advice(UV_TOOL, origin, {"telemetry", "a2a"}).split("`")[1]

    assert shlex.split(command) == [*UV_TOOL, *words]


def test_the_advice_knows_every_extra():
    assert EXTRAS.keys() == PROJECT["optional-dependencies"].keys()


async def test_bash_completes_subcommands_flags_and_values(project, run_cli):
    requires("bash")
    script = project.write("~/completion.bash", (await run_cli("completion", "bash")).stdout)

    async def offered(line):
        words = [NAME, *line.split(" ")]
        tab = f"""
            source {shlex.quote(str(script))}
            COMP_WORDS=({shlex.join(words)}) COMP_CWORD={len(words) - 1}
            read -ra spec < <(complete -p {NAME})
            "${{spec[-2]}}"
            echo "${{COMPREPLY[@]}}"
        """
        return (await project.run("bash", "-c", tab)).stdout.split()

    assert await offered("doc") == ["doctor"]
    assert await offered("--approval-m") == ["--approval-mode"]
    assert await offered("--approval-mode a") == ["auto_edit"]
    assert await offered("setup z") == ["zed"]
    assert await offered("mcp add --transport s") == ["stdio", "sse"]


def test_the_registrys_entry_is_for_this_version():
    entry = json.loads((ROOT / "acp-registry" / NAME / "agent.json").read_text(encoding="utf-8"))

    assert (entry["id"], entry["version"], entry["description"]) == (NAME, VERSION, PROJECT["description"])
    assert entry["distribution"] == {"uvx": {"package": f"{NAME}=={VERSION}", "args": ["--acp"]}}


@pytest.mark.install
@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.parametrize("installer", ["uv", "pip"])
async def test_an_installed_copy_works_and_can_be_given_an_extra(installer, source, wheel, project, model, launch):
    requires("uv", "git")
    scripts = project.scratch / "environment" / "bin"
    ours = {"UV_TOOL_DIR": str(project.scratch / "tools"), "UV_TOOL_BIN_DIR": str(scripts), "UV_PYTHON": sys.executable}

    def install(*command):
        subprocess.run(command, cwd=project.home, env=os.environ | ours, check=True, timeout=600)

    if installer == "pip":
        install(sys.executable, "-m", "venv", scripts.parent)
    how = UV_TOOL if installer == "uv" else [scripts / "pip", "install", "--quiet"]
    install(*how, wheel if source == "wheel" else f"git+{ROOT.as_uri()}")
    command = scripts / NAME
    project.env["PATH"] = os.defpath
    project.command = [command]
    await assert_it_edits_tests_and_commits(launch, project, model)

    plant_namesakes(project)
    model.will(say("ok"))

    for words in (["demo", "--scripted"], ["doctor"]):
        result = await project.run(command, *words)
        assert result.returncode == 0, result.stdout + result.stderr

    refusal = await project.run(command, "a2a")
    assert "the `a2a` extra is not installed" in refusal.stderr
    install(*shlex.split(refusal.stderr.split("`")[3]))
    server = await project.start(command, "a2a", "--port", "0")
    try:
        assert (await asyncio.wait_for(server.stdout.readline(), PATIENCE)).startswith(b"Serving")
    finally:
        kill_group(server)
        await server.communicate()
