"""What each area is wired from. It never leaves `cli`: a part gets only the pieces that it needs."""

from collections.abc import Mapping
from dataclasses import field
from pathlib import Path

from anyio.abc import TaskGroup

from acp_server.agent.agent import Controls
from acp_server.agent.host import SessionRequest
from acp_server.agent.observations import Observations
from acp_server.agent.options import SessionOptions
from acp_server.base.redaction import Redactor
from acp_server.base.values import value_type
from acp_server.config.configuration import Configuration
from acp_server.config.extension import Extensions
from acp_server.models.meter import Meter
from acp_server.workspace.workspace import Workspace


@value_type
class Services:
    opening: SessionRequest
    options: SessionOptions
    configuration: Configuration
    env: Mapping[str, str]
    controls: Controls
    workspace: Workspace
    model: Meter
    redactor: Redactor
    tasks: TaskGroup  # cancelled when the session closes
    scratch: Path  # private to the session, readable by the model, and made by whoever needs it first
    extensions: Extensions = tuple  # those switched on; see `Configuration.on_change` for when they change
    observations: Observations = field(default_factory=Observations)
