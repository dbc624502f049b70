"""The output formats as models, from which their schemas are generated. A run does not import this."""

from pydantic import RootModel

from acp_server.headless.formats import Report, StreamEvent


class HeadlessReport(RootModel[Report]):
    """What `--output-format json` prints."""


class HeadlessEvent(RootModel[StreamEvent]):
    """Each line that `--output-format stream-json` prints."""
