"""`experimental`."""

from acp_server.config.sections.base import Section


class Experimental(Section):
    context_management: bool = False
    generalist_profile: bool = False
