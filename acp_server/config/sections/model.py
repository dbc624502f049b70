"""`model`."""

from acp_server.config.sections.base import Section


class ModelSettings(Section):
    name: str | None = None
