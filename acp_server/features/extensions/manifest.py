"""Gemini CLI's `gemini-extension.json`, and its note of where an extension came from."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, ConfigDict, Field

from acp_server.config.documents import read_written
from acp_server.config.files import ConfigError, read_json_object
from acp_server.config.sections.base import Strings, Trimmed
from acp_server.config.settings import Settings
from acp_server.config.validation import CamelModel
from acp_server.features.extensions.layout import HOOKS, MANIFEST, ORIGIN

MAX_NAME_LENGTH = 100
_NAME = re.compile(rf"[A-Za-z0-9-]{{1,{MAX_NAME_LENGTH}}}")


def _checked_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise ValueError(f"use only letters, digits and dashes, at most {MAX_NAME_LENGTH}")
    return name


class Setting(CamelModel):
    env_var: Annotated[Trimmed, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
    name: str = ""
    description: str = ""
    sensitive: bool = False


class Manifest(CamelModel):
    """`gemini-extension.json`. Other keys are allowed."""

    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)

    name: Annotated[Trimmed, AfterValidator(_checked_name)]
    version: Annotated[Trimmed, Field(min_length=1)]
    description: str = ""
    context_file_name: Strings = ()
    mcp_servers: Mapping[str, Any] = Field(default={})
    exclude_tools: Strings = ()
    settings: tuple[Setting, ...] = ()
    migrated_to: Trimmed = ""


class Origin(CamelModel):
    """`.gemini-extension-install.json`, in an installed extension's folder."""

    model_config = ConfigDict(extra="allow")

    source: str
    type: Literal["git", "github-release", "local", "link"]
    ref: str | None = None
    release_tag: str | None = None
    allow_pre_release: bool | None = None

    @property
    def remote(self) -> bool:
        return self.type in ("git", "github-release")


def read_manifest(folder: Path) -> Manifest:
    manifest = read_written(Manifest, folder / MANIFEST)
    if manifest is None:
        cause = f"it has no {MANIFEST}" if folder.is_dir() else "there is no such folder"
        raise ConfigError(f"{folder} is not an extension: {cause}.")
    return manifest


def read_origin(folder: Path) -> Origin | None:
    return read_written(Origin, folder / ORIGIN)


def read_hooks(folder: Path) -> dict[str, Any]:
    """The hooks, by event."""
    hooks = (read_json_object(folder / HOOKS) or {"hooks": {}}).get("hooks")
    if not isinstance(hooks, dict):
        raise ConfigError(f'{folder / HOOKS}: the events belong in an object named "hooks".')
    return hooks


def refusal(origin: Origin | None, settings: Settings) -> str:
    """Why the settings forbid an extension from this source, or nothing if they allow it."""
    if not settings.admin.extensions.enabled:
        return "extensions are switched off by `admin.extensions.enabled`"
    if patterns := settings.security.allowed_extensions:
        allowed = origin and any(re.search(pattern, origin.source) for pattern in patterns)
        return "" if allowed else "its source is not among `security.allowedExtensions`"
    if origin and origin.remote and settings.security.block_git_extensions:
        return "extensions from git are blocked by `security.blockGitExtensions`"
    return ""
