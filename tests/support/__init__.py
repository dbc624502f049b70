"""Stand-ins for the editor and the Gemini API, between which the tests run the real `acp-server` process."""

from tests.support.requirements import requires
from tests.support.waiting import until

__all__ = ["requires", "until"]
