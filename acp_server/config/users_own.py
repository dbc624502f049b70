"""What the user, their administrator and their flags have set, as if there were no project."""

from collections.abc import Mapping
from dataclasses import field

from acp_server.base.values import value_type
from acp_server.config.layers import Value
from acp_server.config.settings import Settings


@value_type
class UserOnlySettings:
    settings: Settings
    values: Mapping[str, Value]  # by dotted key
    variables: Mapping[str, str] = field(repr=False)  # of their `.env`
    lost: frozenset[str]  # the keys that a fault in one of their files may have cost
