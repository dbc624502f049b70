"""Model names and sizes, from `models.toml`."""

import functools
import re
import tomllib
from pathlib import Path
from typing import Any

from acp_server.config.files import ConfigError
from acp_server.models.wire import Json

AUTO = "auto"
RESOURCES = ("projects/", "publishers/", "tunedModels/")  # how Google's full names of models start
GOOGLE_PATHS = (*RESOURCES, "models/")
_MODEL_ID = re.compile(r"[\w@:.-]+(/{1,2}[\w@:.-]+)*", re.ASCII)
_THINKING_MEASURES = ("thinkingBudget", "thinkingLevel")


@functools.cache
def _catalog() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("models.toml").read_text(encoding="utf-8"))


def _aliases() -> dict[str, dict[str, Any]]:
    aliases: dict[str, dict[str, Any]] = _catalog()["aliases"]
    return aliases


def built_in_presets() -> dict[str, Any]:
    presets: dict[str, Any] = _catalog()["presets"]
    return presets


def is_built_in(choice: str) -> bool:
    return choice == AUTO or choice in _aliases()


def is_model_id(name: str) -> bool:
    return bool(_MODEL_ID.fullmatch(name)) and ".." not in name  # it becomes part of a URL


def model_choice(name: str | None) -> str:
    """A user's choice as `Controls.model` holds it: `auto`, an alias or an id. Raises `ConfigError`."""
    name = (name or "").strip()
    if name.lower() in ("", AUTO) or name.startswith("auto-gemini-"):  # Gemini CLI saves these in its settings
        return AUTO
    if not is_model_id(name):
        raise ConfigError(f"{name!r} is not a model id. Use an id, or one of: {', '.join([AUTO, *_aliases()])}.")
    return name.lower() if name.lower() in _aliases() else name


def resolve_model(name: str | None) -> str:
    """The id for an alias or an id; the default for nothing or `auto`."""
    choice = model_choice(name)
    alias = _aliases().get(_catalog()["default"] if choice == AUTO else choice)
    return str(alias["id"]) if alias else choice


def model_choices() -> list[tuple[str, str, str]]:
    """The id, name and description of what a picker offers, with `auto` first."""
    offered = {AUTO: _catalog()[AUTO], **_aliases(), **_catalog()["offered"]}
    return [(key, entry["name"], entry["description"]) for key, entry in offered.items()]


def context_window(model: str) -> int:
    """How many tokens a request may hold. Takes `auto` and aliases too."""
    name = resolve_model(model).rpartition("/")[2]
    windows = (size for start, size in _catalog()["windows"].items() if name.startswith(start))
    return int(next(windows, _catalog()["default_window"]))


def takes_thinking_level(model: str) -> bool:
    return not model.rpartition("/")[2].startswith(tuple(_catalog()["without_thinking_level"]))


def nests_media(model: str) -> bool:
    """Whether a function response can hold an image or a PDF."""
    return not model.rpartition("/")[2].startswith(tuple(_catalog()["without_nested_media"]))


def stand_ins(model: str, *, dearer_too: bool) -> list[str]:
    """The ids that may answer in this one's place, the nearest cheaper one first. None for a model of another maker."""
    name, aliases = model.rpartition("/")[2], list(_aliases())
    families = [alias for alias in aliases if name.startswith("gemini-") and f"-{alias}-" in f"{name}-"]
    if not families:
        return []
    rank = aliases.index(max(families, key=len))
    dearer = aliases[:rank][::-1] if dearer_too else []
    return [resolve_model(alias) for alias in [*aliases[rank + 1 :], *dearer]]


def overlaid(below: Json, above: Json) -> Json:
    """Two generation configs as one.

    A budget for thinking replaces a level, and the reverse, since the API refuses both together.
    """
    old, new = below.get("thinkingConfig"), above.get("thinkingConfig")
    if old is None or new is None:
        return below | above
    if new.keys() & _THINKING_MEASURES:
        old = {key: value for key, value in old.items() if key not in _THINKING_MEASURES}
    return below | above | {"thinkingConfig": old | new}
