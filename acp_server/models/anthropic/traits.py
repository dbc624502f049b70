"""What a model behind the Messages API takes, from `traits.toml`."""

import functools
import re
import tomllib
from pathlib import Path
from typing import Literal

from acp_server.base.values import value_type


@value_type
class Traits:
    """The defaults are for another maker's model, behind a server that speaks this API."""

    thinking: Literal["adaptive", "budget", "unasked"] = "unasked"
    max_tokens: int = 8192
    structured: bool = False  # whether the API can hold an answer to a schema
    sampling: bool = True  # whether it takes a temperature
    forced_calls: bool = True
    inputs: tuple[str, ...] = ()  # where the user's settings name none


@functools.cache
def traits_of(name: str) -> Traits:
    """A gateway may put words round the name, or write its version with a dot."""
    for entry in tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))["models"]:
        if re.search(entry.pop("pattern"), name.lower().replace(".", "-")):
            return Traits(**entry, inputs=("image", "pdf"))
    return Traits()
