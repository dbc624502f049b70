"""How a call to a companion fails."""


class CompanionError(Exception):
    """The companion could not do what was asked. The message is a sentence for the user or the model."""


class LostError(CompanionError):
    """The companion is gone, or no longer answers."""


class NotGreetedError(LostError):
    """The companion listens, but did not answer the greeting in time."""
