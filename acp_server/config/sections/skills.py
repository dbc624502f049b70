"""`skills`."""

from typing import Annotated

from acp_server.config.sections.base import Merge, Section, Strings


class Skills(Section):
    enabled: bool = True
    disabled: Annotated[Strings, Merge.UNION] = ()
