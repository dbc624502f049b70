"""Whether the model still has something that it was once told. Pure."""

from collections.abc import Sequence

from acp_server.models.wire import Content


def holds(contents: Sequence[Content], text: str) -> bool:
    """The history itself is asked, so that compression, rewind and loading need no bookkeeping."""
    for part in (part for content in contents if content["role"] == "user" for part in content["parts"]):
        said = part["functionResponse"]["response"].values() if "functionResponse" in part else [part.get("text")]
        if any(isinstance(each, str) and text in each for each in said):
            return True
    return False
