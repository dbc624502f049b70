"""The errors that a front end shows to the user as they are."""


class ExplainedError(Exception):
    """A failure that is no bug. The message names the thing, the cause and the way out."""


def first_cause(error: BaseException) -> BaseException:
    """The first error inside the groups that task groups wrap it in."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error
