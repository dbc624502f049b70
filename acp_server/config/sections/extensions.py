"""`extensions`."""

from typing import Annotated

from acp_server.config.sections.base import Mark, Merge, Section, Strings


class ExtensionSettings(Section):
    # Not a project's to say, since an extension's policies may be what restricts that project.
    disabled: Annotated[Strings, Merge.UNION, Mark.GUARD, Mark.NOT_PROJECT] = ()
