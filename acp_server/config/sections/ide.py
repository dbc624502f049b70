"""`ide`."""

from acp_server.config.sections.base import Section


class IdeSettings(Section):
    enabled: bool = True
