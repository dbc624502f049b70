import gzip
import io
import json
import os
import sys
import tarfile
import zipfile

import pytest

from acp_server.features.extensions.layout import extensions_dir
from acp_server.features.extensions.releases import Asset, fitting_asset
from acp_server.features.extensions.sources import MAX_BYTES
from tests.bot.github_stand_in import GitHubStandIn, Reply
from tests.features.extensions.test_managing import commit

API = "/repos/shop/tool"


def tarball(files, **fields):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(text), 0o755
            for field, value in fields.items():
                setattr(member, field, value)
            archive.addfile(member, io.BytesIO(text.encode()))
    return packed.getvalue()


def extension(version, folder=""):
    return tarball(
        {f"{folder}gemini-extension.json": json.dumps({"name": "tool", "version": version}), f"{folder}run": ""}
    )


def release(tag, *names, **fields):
    return {"tag_name": tag, "assets": [{"id": number, "name": name} for number, name in enumerate(names)], **fields}


def origin():
    return json.loads((extensions_dir() / "tool/.gemini-extension-install.json").read_text())


@pytest.fixture
def github(env):
    with GitHubStandIn() as github:
        env.update(github.environment)
        github.source = f"{github.url}/shop/tool.git"
        yield github


def test_the_archive_for_this_platform_is_installed_and_follows_later_releases(github, manage, load):
    latest = release("v1", "sums.txt", f"{sys.platform}.tool.tar.gz")
    github.route("GET", f"{API}/releases/latest", lambda request: latest)
    github.route("GET", f"{API}/tarball/v2", extension("2", "shop-tool-abc/"))
    with GitHubStandIn(token=None) as storage:
        github.route("GET", f"{API}/releases/assets/1", Reply(None, 302, {"Location": f"{storage.url}/blob"}))
        storage.route("GET", "/blob", extension("1"))

        assert manage("install", github.source, "--consent").returncode == 0
        assert "up to date" in manage("update", "tool").stdout

    assert storage.requests[0].headers["accept"] == "application/octet-stream"
    assert "authorization" not in storage.requests[0].headers
    assert origin() == {"source": github.source, "type": "github-release", "releaseTag": "v1"}
    assert (extensions_dir() / "tool/run").stat().st_mode & 0o100

    latest = release("v2")
    assert "tool is now 2" in manage("update", "tool", "--consent").stdout
    assert (load()["tool"].state, origin()["releaseTag"]) == ("on", "v2")

    latest = Reply({"message": "Not Found"}, 404)
    assert "no such release" in manage("update", "tool", "--consent").stderr
    assert [path.name for path in extensions_dir().iterdir() if path.is_dir()] == ["tool"]


@pytest.mark.parametrize(("flags", "tag"), [(["--pre-release"], "v3-rc"), (["--ref", "old/1"], "old/1")])
def test_a_tag_or_a_pre_release_can_be_asked_for(github, manage, flags, tag):
    github.route("GET", f"{API}/releases", [release("v4", draft=True), release("v3-rc"), release("v2")])
    github.route("GET", f"{API}/releases/tags/old%2F1", release("old/1"))
    github.route("GET", f"{API}/tarball/.*", extension("1", "top/"))

    manage("install", github.source, "--consent", *flags)

    assert origin()["releaseTag"] == tag


@pytest.mark.skipif(os.name != "posix", reason="the program is a shell script")
def test_gh_is_asked_for_its_token_once(github, manage, project, env):
    gh = project.write("bin/gh", f'#!/bin/sh\necho asked >>"$0.log"\necho {env.pop("GH_TOKEN")}\n')
    gh.chmod(0o755)
    env["PATH"] = f"{gh.parent}{os.pathsep}{env['PATH']}"
    github.route("GET", f"{API}/releases/latest", release("v1"))
    github.route("GET", f"{API}/tarball/v1", extension("1", "top/"))

    assert manage("install", github.source, "--consent").returncode == 0
    assert gh.with_suffix(".log").read_text() == "asked\n"


@pytest.mark.parametrize("answer", [Reply({}, 404), Reply({}, 429), Reply({}, 503), ["odd"]])
def test_git_serves_where_no_release_can_be_found(github, make, manage, project, answer):
    folder = make("tool", at="src")
    commit(folder)
    project.write("~/.gitconfig", f'[url "{folder.as_uri()}"]\ninsteadOf = {github.source}\n')
    github.route("GET", f"{API}/releases/latest", answer)

    manage("install", github.source, "--consent")

    assert origin() == {"source": github.source, "type": "git"}
    assert "up to date" in manage("update", "tool").stdout
    assert len(github.requests) == 1


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return packed.getvalue()


@pytest.mark.parametrize(("pack", "slash"), [(tarball, "/"), (zipped, "\\")], ids=["tar", "zip"])
def test_an_archive_made_on_macos_or_windows_is_installed_as_it_was_meant(manage, project, pack, slash):
    litter = dict.fromkeys(["._top", ".DS_Store", "__MACOSX/top/x", "top/commands/._a.toml"], "\0")
    files = {"top/gemini-extension.json": '{"name": "tool", "version": "1"}', "top/commands/a.toml": 'prompt = "A"'}
    archive = pack({name.replace("/", slash): text for name, text in (litter | files).items()})

    assert manage("install", project.write("packed", archive), "--consent").returncode == 0
    assert [path.name for path in (extensions_dir() / "tool/commands").iterdir()] == ["a.toml"]


def altered():
    return gzip.compress(gzip.decompress(tarball({"file": "right"})), 0).replace(b"right", b"wrong")


def oversized():
    member = tarfile.TarInfo("huge")
    member.size = MAX_BYTES + 1
    return member.tobuf()


@pytest.mark.parametrize(
    ("archive", "cause"),
    [
        (tarball({"../../out": "x"}), "outside the destination"),
        (tarball({"link": ""}, type=tarfile.SYMTYPE, linkname="/etc"), "link to an absolute path"),
        (tarball({str(n): str(n) * 99 for n in range(200)})[:1500], "could not be unpacked"),
        (extension("1")[:40], "could not be unpacked"),
        (altered(), "CRC check failed"),
        (tarball({"link": ""}, type=tarfile.LNKTYPE, linkname="gone"), "could not be unpacked"),
        (tarball({"program": ""}), "no gemini-extension.json. `install --ref HEAD` uses git"),
        (oversized(), "over the limit"),
        (b"<html>", "not a folder, an archive"),
        (Reply({}, 403), "403, Forbidden"),
    ],
    ids=["climbing", "link", "cut", "stub", "altered", "dangling", "other", "huge", "page", "refused"],
)
def test_a_bad_archive_is_refused_and_leaves_nothing(github, manage, archive, cause):
    github.route("GET", f"{API}/releases/latest", release("v1", "tool.tar.gz"))
    github.route("GET", f"{API}/releases/assets/0", archive)

    assert cause in manage("install", github.source, "--consent").stderr
    assert list(extensions_dir().iterdir()) == []


@pytest.mark.parametrize(
    ("names", "chosen"),
    [
        (["linux.t.zip", "Linux.X64.t.tar.gz", "darwin.x64.t.zip"], "Linux.X64.t.tar.gz"),
        (["linux.arm64.t.zip", "linux.t.zip.sha256", "linux.t.zip"], "linux.t.zip"),
        (["t.tgz", "sums.txt"], "t.tgz"),
        (["linux.arm64.t.zip"], None),
        (["t-darwin.zip"], None),
        (["t.zip", "docs.zip"], None),
    ],
)
def test_the_most_specific_archive_is_chosen(names, chosen):
    asset = fitting_asset([Asset(id=0, name=name) for name in names], "linux", "x64")
    assert (asset and asset.name) == chosen
