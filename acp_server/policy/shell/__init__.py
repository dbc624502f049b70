"""What a shell line would run. Pure.

Every command that the shell would start is either reported, or the analysis is in doubt and the line must be asked
about. What a program goes on to do is not known here.
"""

from acp_server.policy.shell.analysis import Analysis, LinePart
from acp_server.policy.shell.line import analyse
from acp_server.policy.shell.looks import command_only_looks, only_looks

__all__ = ["Analysis", "LinePart", "analyse", "command_only_looks", "only_looks"]
