"""What a feature is built from. Only builders see this: a plug-in gets just the pieces that it needs."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import field
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from anyio.abc import TaskGroup

from acp_server.agent.agent import Agent
from acp_server.agent.host import SessionRequest
from acp_server.agent.models import Models
from acp_server.agent.observations import Observations
from acp_server.agent.options import SessionOptions
from acp_server.agent.turn import State
from acp_server.base.redaction import Redactor
from acp_server.base.values import value_type
from acp_server.config.configuration import Configuration
from acp_server.config.extension import Extensions
from acp_server.conversations.store import Store
from acp_server.models.meter import Meter
from acp_server.policy.live_rules import LiveRules
from acp_server.policy.places import Places

if TYPE_CHECKING:
    from acp_server.agent.changes import ImportUpdater

_T = TypeVar("_T")


@value_type
class Services:
    request: SessionRequest
    options: SessionOptions
    configuration: Configuration
    agent: Agent  # the session's own, with its conversation, workspace and controls
    models: Models
    model: Meter
    rules: LiveRules
    places: Places
    store: Store
    redactor: Redactor
    tasks: TaskGroup  # cancelled when the session closes
    scratch: Path  # private to the session, readable by the model, and made by whoever needs it first
    extensions: Extensions  # those switched on; see `Configuration.on_change` for when they change
    observations: Observations
    built: list[object]  # what the session needed in order to open, and then the plug-ins so far
    shared: State = field(default_factory=State)  # what features keep for all the sessions of one host
    #: Any feature may add to these: rows for `/about`, and the names of servers that wait for the folder's trust.
    facts: list[Callable[[], Awaitable[Mapping[str, str]]]] = field(default_factory=list)
    awaiting_trust: list[Callable[[], Sequence[str]]] = field(default_factory=list)
    #: What `move_file` asks for the edits that go with a move.
    import_updaters: list["ImportUpdater"] = field(default_factory=list)

    def find(self, kind: type[_T]) -> _T:
        """The part of this class, which must have been built by now."""
        for part in self.built:
            if isinstance(part, kind):
                return part
        raise LookupError(f"No {kind.__name__} has been built. See the order in app/features.py.")
