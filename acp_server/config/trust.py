"""Whether a folder is trusted: by a variable or flag, by Gemini CLI's list, or by an answer given to us."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError

from acp_server.base.values import value_type
from acp_server.config import held
from acp_server.config.documents import write_text
from acp_server.config.files import ConfigError, read_json_object
from acp_server.config.paths import state_dir, trusted_folders_path
from acp_server.config.validation import CamelModel, explain

_LEVELS = ("TRUST_FOLDER", "TRUST_PARENT", "DO_NOT_TRUST")


class TrustStore(CamelModel):
    """`trust.json`, in acp-server's state folder. Folders are named by their real paths."""

    version: Literal[1] = 1
    folders: dict[str, bool] = Field(default={}, description="Whether a folder, and all below it, is trusted.")
    policies: dict[str, str] = Field(default={}, description="A digest of the policies last accepted in a folder.")


@value_type
class Trust:
    trusted: bool = False
    source: str = ""  # what decided it; empty while nothing has
    fixed: bool = False  # by a variable, flag or setting, which no answer overrides
    policies: str = ""  # a digest of the project's policies, and its settings and variables that grant, as they are
    accepted_policies: str | None = None

    @property
    def policies_changed(self) -> bool:
        return bool(self.policies) and self.accepted_policies not in (None, self.policies)


def store_path() -> Path:
    return state_dir() / "trust.json"


def fixed_trust(env: Mapping[str, str], *, skip_trust: bool, checks_enabled: bool) -> Trust | None:
    said = env.get("GEMINI_CLI_TRUST_WORKSPACE", "").strip().lower()
    reasons = [
        (env.get("GEMINI_RESTRICTED_MODE", "").strip().lower() in ("true", "1"), False, "GEMINI_RESTRICTED_MODE"),
        (skip_trust, True, "--skip-trust"),
        (said in ("false", "0"), False, "GEMINI_CLI_TRUST_WORKSPACE"),
        (said in ("true", "1"), True, "GEMINI_CLI_TRUST_WORKSPACE"),
        (not checks_enabled, True, "security.folderTrust.enabled"),
    ]
    return next((Trust(trusted, source, fixed=True) for holds, trusted, source in reasons if holds), None)


def listed_trust(root: Path) -> tuple[Trust, list[str]]:
    """What the lists say of a folder, and their problems. The nearest entry decides, ours before Gemini CLI's."""
    problems: list[str] = []
    try:
        store = _read_store()
        theirs = _gemini_entries(problems)
    except ConfigError as error:  # the unreadable list may be the one that says no
        return Trust(), [f"{error} Until it is mended, no folder is trusted from a list."]
    ours = {Path(folder): trusted for folder, trusted in store.folders.items()}
    real = Path(os.path.realpath(root))
    for folder in (real, *real.parents):
        for entries, source in ((ours, store_path()), (theirs, trusted_folders_path())):
            if folder in entries:
                return Trust(entries[folder], str(source), accepted_policies=store.policies.get(str(real))), problems
    return Trust(), problems


def _gemini_entries(problems: list[str]) -> dict[Path, bool]:
    entries: dict[Path, bool] = {}
    for name, written in (read_json_object(trusted_folders_path()) or {}).items():
        level = written.strip().upper() if isinstance(written, str) else ""
        folder = os.path.expanduser(name) if "\0" not in name else ""
        if not os.path.isabs(folder):
            problems.append(f"{trusted_folders_path()}: {name[:200]!r} is skipped. Give a full path.")
            continue
        if level not in _LEVELS:
            problems.append(f"{trusted_folders_path()}: {name[:200]} is not trusted. Use one of {', '.join(_LEVELS)}.")
        named = Path(folder).parent if level == "TRUST_PARENT" else Path(folder)
        try:
            real = Path(os.path.realpath(named))
        except UnicodeError:  # no folder has this name in the locale's encoding
            real = named
        entries[real] = entries.get(real, True) and level in ("TRUST_FOLDER", "TRUST_PARENT")
    return entries


def _read_store() -> TrustStore:
    stored = read_json_object(store_path())
    try:
        return TrustStore.model_validate(stored) if stored else TrustStore.model_construct()
    except ValidationError as error:
        raise ConfigError(f"{store_path()}: {explain(error)}.") from None


def accepted_digest(path: Path) -> str | None:
    """What `remember` last stored for this folder's policies, or for this file."""
    return _read_store().policies.get(os.path.realpath(path))


def remember(folders: Mapping[Path, bool], policies: Mapping[Path, str]) -> None:
    """Add to the stored answers."""
    store = _read_store()
    updated = TrustStore(
        folders=store.folders | {os.path.realpath(folder): answer for folder, answer in folders.items()},
        policies=store.policies | {os.path.realpath(folder): digest for folder, digest in policies.items()},
    )
    write_text(store_path(), f"{updated.model_dump_json(indent=2)}\n", private=True)


def policy_files(places: Iterable[Path]) -> list[Path]:
    """The policy files in these places, each of which is a file or a folder of TOML files."""
    files = []
    for place in places:
        if held.exists(place):
            files.append(place)
        else:
            files += held.files_in(place, (file for file in place.glob("*") if file.suffix.lower() == ".toml"))
    return files


def fingerprint(files: Iterable[Path], grants: Mapping[str, object]) -> str:
    """A digest of the files' texts and the grants, or nothing if there are none. Line ends don't count."""
    texts = []
    for file in files:
        try:
            texts.append(held.read_text(file))
        except ConfigError:
            texts.append(None)
    return hashlib.sha256(ascii([texts, grants]).encode()).hexdigest() if texts or grants else ""
