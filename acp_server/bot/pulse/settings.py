"""`pulse.toml`, which steers the two built-in reflexes."""

import tomllib
from importlib import resources
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError

from acp_server.bot import FOLDER
from acp_server.config.files import ConfigError, read_text
from acp_server.config.validation import explain


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Labelling(_Section):
    newer_than_days: int = Field(gt=0, le=36_500)
    most_per_run: PositiveInt
    model: str
    confidence: float = Field(ge=0, le=1)
    undecided: str = Field(min_length=1)
    rules: dict[str, list[str]]


class Nudging(_Section):
    labels: list[str]
    after_days: int = Field(gt=0, le=36_500)
    most_per_run: PositiveInt
    message: str = Field(min_length=1)


class PulseSettings(_Section):
    label: Labelling
    nudge: Nudging


def read_settings(root: Path) -> PulseSettings:
    """A key that the repository's file leaves out keeps the value that `bot init` writes."""
    path = root / FOLDER / "pulse.toml"
    values = tomllib.loads(resources.files("acp_server.bot").joinpath("templates/pulse.toml").read_text("utf-8"))
    try:
        for name, section in tomllib.loads(read_text(path) or "").items():
            values[name] = values.get(name, {}) | section if isinstance(section, dict) else section
        return PulseSettings.model_validate(values)
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path}: not valid TOML ({error}).") from error
    except ValidationError as error:
        raise ConfigError(f"{path}: {explain(error)}") from error
