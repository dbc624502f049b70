"""What a model behind the Messages API takes, from `traits.toml`."""

import functools
import re
from typing import Literal

from acp_server.base.values import value_type
from acp_server.config.files import packaged_table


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
    for entry in packaged_table(__file__, "traits.toml")["models"]:
        if re.search(entry["pattern"], name.lower().replace(".", "-")):
            return Traits(**{key: value for key, value in entry.items() if key != "pattern"}, inputs=("image", "pdf"))
    return Traits()
