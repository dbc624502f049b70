"""How a language server fails."""


class ServerError(Exception):
    """There is no server, or it gave no answer. The message is a sentence, for the user or the model."""
