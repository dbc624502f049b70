"""The SDK's exceptions, which stand in for the internal ones."""

from acp_server.base.errors import ExplainedError, first_cause
from acp_server.models.access import NoAccessError
from acp_server.models.errors import Fault, ModelError


class Error(Exception):
    """A conversation could not be opened, or a prompt answered. The message names the cause and the way out."""


class AccessError(Error):
    """There are no credentials for a model, or they were refused."""


def public(error: BaseException) -> BaseException:
    match error := first_cause(error):
        case NoAccessError() | ModelError(fault=Fault.ACCESS):
            return AccessError(str(error))
        case ExplainedError() | ModelError():
            return Error(str(error))
    return error
