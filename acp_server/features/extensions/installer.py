"""Installing, updating and removing extensions. Nothing in them is run, and an install is whole or absent."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from filelock import FileLock, Timeout

from acp_server import NAME
from acp_server.base.markdown import some_of
from acp_server.base.values import value_type
from acp_server.config.documents import write_json
from acp_server.config.files import ConfigError
from acp_server.config.settings import Settings
from acp_server.features.extensions import enablement, releases
from acp_server.features.extensions.catalog import identify, installed
from acp_server.features.extensions.describing import disclosure, faults, warnings
from acp_server.features.extensions.entry import Entry
from acp_server.features.extensions.layout import ORIGIN, VALUES, extensions_dir, records_dir
from acp_server.features.extensions.manifest import Manifest, Origin, read_manifest, read_origin, refusal
from acp_server.features.extensions.seals import Seal, compare, seal_path, store_seal, stored_seal, take_seal
from acp_server.features.extensions.sources import is_git_url, put_in_place, shown, staged
from acp_server.features.extensions.values import forget_secrets, secrets_path
from acp_server.github.client import GitHubError

LOCK_SECONDS = 30


@value_type
class Installer:
    settings: Settings
    progress: Callable[[str], None]
    agree: Callable[[Sequence[str]], None]  # shows these lines, and raises `ConfigError` unless the user agrees

    def install(self, source: str, ref: str | None = None, *, pre_release: bool = False) -> Entry:
        if is_git_url(source):
            return self._install(Origin(source=source, type="git", ref=ref, allow_pre_release=pre_release or None))
        return self._install(Origin(source=_absolute(source), type="local", ref=ref))

    def link(self, folder: str) -> Entry:
        return self._install(Origin(source=_absolute(folder), type="link"))

    def update(self, old: Entry) -> Entry | None:
        """None if its source has nothing new."""
        origin = old.origin
        if not origin or origin.type == "link":
            raise ConfigError(f"{old.name} cannot be updated: {why_not_updatable(old)}.")
        moved = old.manifest.migrated_to if old.manifest and origin.remote else ""
        if is_git_url(moved) and moved != origin.source:
            origin = Origin(source=moved, type="git")
        with self._fetched(origin, old.origin) as (files, manifest):
            if read_origin(files) == old.origin:  # byte for byte, since Gemini CLI signs what it says
                shutil.copy(old.folder / ORIGIN, files / ORIGIN)
            seal = take_seal(files)
            changed = compare(take_seal(old.folder), seal).all
            if not changed or _has_only_gained_files(old, seal):
                return None
            self._check_free(manifest.name, but=old)
            title = f"{old.name} {old.version} becomes {manifest.name} {manifest.version}, from {shown(origin.source)}"
            self.agree([title, f"Changed: {some_of(changed)}", *_report(manifest, files)])
            if (old.folder / VALUES).is_file():
                (files / VALUES).unlink(missing_ok=True)
                shutil.copy(old.folder / VALUES, files / VALUES)
            return self._place(files, manifest, seal, old)

    def accept(self, entry: Entry) -> None:
        """Agree to an extension as it is now."""
        seal = take_seal(entry.folder)
        manifest = read_manifest(entry.path)
        lines = [f"{manifest.name} {manifest.version}, in {entry.path}"]
        with contextlib.suppress(ConfigError):  # a damaged seal is replaced
            if (before := stored_seal(entry.folder)) and (changed := compare(before, seal).all):
                lines.append(f"Changed: {some_of(changed)}")
        self.agree([*lines, *_report(manifest, entry.path)])
        store_seal(entry.folder, seal)

    def uninstall(self, entry: Entry) -> None:
        """A linked extension's own folder is left alone."""
        with _locked():
            _remove(entry.folder)
        if not any(other.name == entry.name for other in installed()):
            forget_secrets(entry.name)
            enablement.forget(entry.name)

    def _install(self, origin: Origin) -> Entry:
        with self._fetched(origin) as (files, manifest):
            self._check_free(manifest.name)
            enablement.is_enabled(manifest.name, Path.cwd())  # a broken file stops the install before it starts
            seal, linked = take_seal(files), origin.type == "link"
            title = f"{manifest.name} {manifest.version}, from {shown(origin.source)}"
            live = ["It is linked, so later changes to that folder take effect unasked."] if linked else []
            self.agree([title, *_report(manifest, Path(origin.source) if linked else files), *live])
            entry = self._place(files, manifest, seal)
        enablement.switch(manifest.name, None, on=True)
        return entry

    @contextlib.contextmanager
    def _fetched(self, origin: Origin, installed_from: Origin | None = None) -> Iterator[tuple[Path, Manifest]]:
        """The folder as it would be installed."""
        if reason := refusal(origin, self.settings):
            raise ConfigError(f"{shown(origin.source)} cannot be installed: {reason}.")
        with _aside() as scratch, contextlib.ExitStack() as stack:
            if origin.type == "link":
                files, manifest = scratch / "files", read_manifest(Path(origin.source))
            else:
                origin, source = self._choose_source(origin, installed_from, scratch)
                files, manifest = stack.enter_context(self._staged(origin, source))
            (files / ORIGIN).unlink(missing_ok=True)
            write_json(files / ORIGIN, origin, private=True)  # its URL can hold a token
            yield files, manifest

    def _choose_source(self, origin: Origin, installed_from: Origin | None, scratch: Path) -> tuple[Origin, str]:
        """The origin to record, and what to stage: a release's archive, downloaded, or else the origin's own source."""
        # What came from a branch keeps to it, even once the project has releases.
        keeps_to_git = origin.type == "git" and origin == installed_from
        if not keeps_to_git and (released := self._released(origin, scratch)):
            return released
        if origin.type == "github-release":
            raise ConfigError(f"{shown(origin.source)} shows no such release. If it is private, set GITHUB_TOKEN.")
        return origin, origin.source

    def _released(self, origin: Origin, scratch: Path) -> tuple[Origin, str] | None:
        if not (repository := releases.repository_of(origin)):
            return None
        with contextlib.ExitStack() as stack:
            try:
                github = stack.enter_context(releases.client())
                release = releases.find_release(github, repository, origin)
            except GitHubError as error:
                if origin.type != "git":
                    raise
                self.progress(f"{error} Using git instead of a release")
                return None
            if not release:
                return None
            self.progress(f"Downloading release {release.tag_name} of {repository}")
            archive = releases.download(github, repository, release, scratch)
        return origin.model_copy(update={"type": "github-release", "release_tag": release.tag_name}), str(archive)

    @contextlib.contextmanager
    def _staged(self, origin: Origin, source: str) -> Iterator[tuple[Path, Manifest]]:
        # A release's archive is of its tag already, and its download has been announced.
        ref, progress = (None, lambda step: None) if origin.type == "github-release" else (origin.ref, self.progress)
        with contextlib.ExitStack() as stack:
            with _naming_the_release(origin, source):
                staging = stack.enter_context(staged(source, extensions_dir(), ref=ref, progress=progress))
                files = _unwrapped(staging.path) if os.path.isfile(source) else staging.path
                manifest = _manifest_of(files, origin)
            if staging.repository:  # Gemini CLI looks for updates through it
                staging.repository.rename(files / ".git")
            yield files, manifest

    def _place(self, files: Path, manifest: Manifest, seal: Seal, old: Entry | None = None) -> Entry:
        folder = old.folder if old and old.name == manifest.name else extensions_dir() / manifest.name
        self.progress(f"Installing in {folder}")
        with _locked():
            self._check_free(manifest.name, but=old)
            put_in_place(files, folder)
            store_seal(folder, seal)
            if old and old.name != manifest.name:
                _hand_over(old, manifest.name, folder)
        return identify(folder)

    def _check_free(self, name: str, but: Entry | None = None) -> None:
        for other in installed():
            if name.lower() in (other.name.lower(), other.folder.name.lower()) and not (
                but and but.folder == other.folder
            ):
                raise ConfigError(
                    f"{name} is already installed, in {other.folder}. Use `{NAME} extensions update`, or uninstall it."
                )


def why_not_updatable(entry: Entry) -> str:
    match entry.origin.type if entry.origin else None:
        case None:
            return "nothing says where it came from"
        case "link":
            return "it is a link, so it is always current"
    return ""


def _report(manifest: Manifest, path: Path) -> list[str]:
    cautions = [*faults(manifest, path), *warnings(manifest, path)]
    return [*disclosure(manifest, path), *(f"Note: {text.replace(f'{path}{os.sep}', '')}" for text in cautions)]


def _has_only_gained_files(old: Entry, fetched: Seal) -> bool:
    """Whether files were only added, as by a build, which needs no new install."""
    changes = compare(fetched, take_seal(old.folder))
    try:
        agreed = stored_seal(old.folder)
    except ConfigError:
        return False
    return bool(agreed and not changes.in_effect and not compare(agreed, fetched).all)


def _manifest_of(files: Path, origin: Origin) -> Manifest:
    try:
        return read_manifest(files)
    except ConfigError as error:
        raise ConfigError(str(error).replace(str(files), shown(origin.source))) from None


@contextlib.contextmanager
def _naming_the_release(origin: Origin, archive: str) -> Iterator[None]:
    """The repository itself may be sound: its release can be older than the extension, or be of something else."""
    try:
        yield
    except ConfigError as error:
        if origin.type != "github-release":
            raise
        cause = str(error).replace(archive, Path(archive).name)
        raise ConfigError(f"Release {origin.release_tag}: {cause} `install --ref HEAD` uses git instead.") from None


def _unwrapped(unpacked: Path) -> Path:
    """An archive often holds one folder, with everything in it."""
    inside = list(unpacked.iterdir())
    return inside[0] if len(inside) == 1 and inside[0].is_dir() else unpacked


def _hand_over(old: Entry, name: str, folder: Path) -> None:
    """An update has renamed the extension."""
    enablement.rename(old.name, name)
    with contextlib.suppress(FileNotFoundError):
        secrets_path(old.name).replace(secrets_path(name))
    if os.path.lexists(old.folder) and not old.folder.samefile(folder):
        _remove(old.folder)


def _absolute(path: str) -> str:
    return os.path.realpath(os.path.expanduser(path))


@contextlib.contextmanager
def _aside() -> Iterator[Path]:
    """A hidden folder beside the extensions, which is removed afterwards."""
    extensions_dir().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".staging-", dir=extensions_dir(), ignore_cleanup_errors=True) as folder:
        yield Path(folder)


def _remove(folder: Path) -> None:
    with _aside() as aside:  # one rename, so that no session sees half of it
        folder.rename(aside / "old")
    seal_path(folder).unlink(missing_ok=True)


@contextlib.contextmanager
def _locked() -> Iterator[None]:
    try:
        with FileLock(records_dir() / "install.lock", timeout=LOCK_SECONDS):
            yield
    except Timeout:
        raise ConfigError("Another install is under way. Try again when it has finished.") from None
