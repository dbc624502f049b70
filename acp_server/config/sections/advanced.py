"""`advanced`."""

from typing import Annotated

from acp_server.config.sections.base import Merge, Section, Strings


class Advanced(Section):
    excluded_env_vars: Annotated[Strings, Merge.UNION] = ("DEBUG", "DEBUG_MODE")
    ignore_local_env: bool = False
