"""How a run can fail: its exit code, and its name in the JSON formats. Both are Gemini CLI's, where it has them."""

import logging
from enum import IntEnum

from acp_server.base.errors import ExplainedError, first_cause
from acp_server.base.values import value_type
from acp_server.config.files import ConfigError
from acp_server.config.paths import log_dir
from acp_server.conversations.store import StoreError
from acp_server.models.access import NoAccessError
from acp_server.models.errors import Fault, ModelError

log = logging.getLogger(__name__)


class Exit(IntEnum):
    FAILED = 1
    NO_ACCESS = 41
    BAD_INPUT = 42
    BAD_CONFIGURATION = 52
    TURN_LIMIT = 53
    COST_LIMIT = 60


class InputError(ExplainedError):
    """A prompt or flag that cannot be used. The message names it, the cause and the way out."""


@value_type
class Failure:
    type: str
    message: str
    exit_code: int = Exit.FAILED
    status: int = 0  # of the API's response


def cancelled(exit_code: int = 130) -> Failure:
    return Failure("FatalCancellationError", "The run was cancelled.", exit_code)


def failure_of(error: BaseException) -> Failure:
    match error := first_cause(error):
        case InputError() | StoreError():
            return Failure("FatalInputError", str(error), Exit.BAD_INPUT)
        case NoAccessError():
            return Failure("FatalAuthenticationError", str(error), Exit.NO_ACCESS)
        case ModelError(fault=Fault.ACCESS):
            return Failure("FatalAuthenticationError", str(error), Exit.NO_ACCESS, error.status)
        case ModelError():
            return Failure("Error", str(error), status=error.status)
        case ConfigError():
            return Failure("FatalConfigError", str(error), Exit.BAD_CONFIGURATION)
    log.warning("The run failed", exc_info=error)  # below the level that reaches stderr
    return Failure("Error", f"An internal error ({type(error).__name__}) ended the run. The log is in {log_dir()}.")
