"""The root of the errors that a front end shows to the user as they are."""


class ExplainedError(Exception):
    """A failure that is no bug. The message names the thing, the cause and the way out."""
