"""`acpServer`: the settings that Gemini CLI does not have."""

from typing import Annotated

from acp_server.config.sections.base import Mark, Merge, Section, Strings


class WebFetch(Section):
    allowed_hosts: Annotated[Strings, Merge.UNION, Mark.NOT_PROJECT] = ()


class AcpServer(Section):
    web_fetch: WebFetch = WebFetch.model_construct()
