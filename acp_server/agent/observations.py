"""What happens inside a session, for an observer such as telemetry. Reporting never waits."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from acp_server.agent.events import CallEnded, CallStarted
from acp_server.agent.user import Option
from acp_server.models.errors import ModelError
from acp_server.models.routes import Route

MAX_HELD = 100


class CallBegan(NamedTuple):
    event: CallStarted
    mcp_server: str | None


class CallAnswered(NamedTuple):
    card_id: str
    chosen: Option | None


class HookRan(NamedTuple):
    event: str
    name: str
    name_is_command: bool  # it was given none
    is_function: bool
    seconds: float
    succeeded: bool  # a veto is a success


class Routed(NamedTuple):
    """For a turn's first request, and for a later one that goes another way."""

    route: Route
    seconds: float


class Retrying(NamedTuple):
    model: str
    error: ModelError
    failures: int
    attempts: int  # the most that will be made
    pause: float


class GaveUp(NamedTuple):
    model: str
    error: ModelError
    failures: int


class OutputCut(NamedTuple):
    """The sizes are in characters."""

    tool: str
    before: int
    after: int
    limit: int


class CompanionConnected(NamedTuple):
    is_first: bool


class ExtensionSwitched(NamedTuple):
    name: str
    scope: str
    on: bool


Occurrence = HookRan | Routed | Retrying | GaveUp | OutputCut | CompanionConnected | ExtensionSwitched
Observation = CallBegan | CallAnswered | CallEnded | Occurrence
Observer = Callable[[Observation], None]


def unobserved(observation: Observation) -> None:
    pass


class Observations:
    """One session's. Those from before it is known who observes are held until then."""

    def __init__(self) -> None:
        self._held: deque[Observation] = deque(maxlen=MAX_HELD)
        self._observer: Observer = self._held.append

    def report(self, observation: Observation) -> None:
        self._observer(observation)

    def send_to(self, observer: Observer) -> None:
        self._observer = observer
        while self._held:
            observer(self._held.popleft())
