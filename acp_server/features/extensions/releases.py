"""Extensions that are published as GitHub releases, with an archive for each platform or one for all."""

import os
import platform
import sys
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from pydantic import BaseModel, ValidationError

from acp_server.features.extensions.archives import SUFFIXES
from acp_server.features.extensions.manifest import Origin
from acp_server.features.extensions.sources import MAX_BYTES
from acp_server.github.client import GitHub, GitHubError
from acp_server.github.repository import Repository, github_host, repository_at

_PLATFORMS = ("darwin", "linux", "win32")
_PROCESSORS = {"x86_64": "x64", "amd64": "x64", "aarch64": "arm64"}  # as Node names them


class Asset(BaseModel):
    id: int
    name: str


class Release(BaseModel):
    tag_name: str
    draft: bool = False
    assets: Sequence[Asset] = ()


def repository_of(origin: Origin) -> Repository | None:
    return repository_at(origin.source, github_host(os.environ)) if origin.remote else None


def client() -> GitHub:
    """Making one may run `gh auth token`. Raises `GitHubError`."""
    return GitHub.from_environment(os.environ, attempts=1)  # somebody is waiting


def find_release(github: GitHub, repository: Repository, origin: Origin) -> Release | None:
    """The one that `origin` asks for. None if it names a branch or commit, or there is none. Raises `GitHubError`."""
    releases = f"{repository.path}/releases"
    try:
        if origin.ref:
            return Release.model_validate(github.get(f"{releases}/tags/{quote(origin.ref, safe='')}"))
        if origin.allow_pre_release:
            return next((one for one in map(Release.model_validate, github.pages(releases)) if not one.draft), None)
        return Release.model_validate(github.get(f"{releases}/latest"))
    except (ValidationError, TypeError):
        raise GitHubError(f"GitHub's answer about the releases of {repository} is not a release.") from None
    except GitHubError as error:
        if error.status != 404:
            raise
    return None


def download(github: GitHub, repository: Repository, release: Release, folder: Path) -> Path:
    """The archive for this machine, or else the tag's source."""
    machine = platform.machine().lower()
    if asset := fitting_asset(release.assets, sys.platform, _PROCESSORS.get(machine, machine)):
        path, media_type = f"releases/assets/{asset.id}", "application/octet-stream"
    else:
        path, media_type = f"tarball/{quote(release.tag_name, safe='')}", "application/vnd.github+json"
    archive = folder / f"the release of {repository.name}"
    with archive.open("wb") as file:
        github.save(f"{repository.path}/{path}", file, media_type, MAX_BYTES)
    return archive


def fitting_asset(assets: Sequence[Asset], system: str, processor: str) -> Asset | None:
    archives = {asset.name.lower(): asset for asset in assets if asset.name.lower().endswith(SUFFIXES)}
    for_a_processor = tuple(f"{system}.{name}." for name in _PROCESSORS.values())
    exact = [name for name in archives if name.startswith(f"{system}.{processor}.")]
    near = [name for name in archives if name.startswith(f"{system}.") and not name.startswith(for_a_processor)]
    lone = [name for name in archives if len(archives) == 1 and not any(other in name for other in _PLATFORMS)]
    return next((archives[name] for name in (*exact, *near, *lone)), None)
