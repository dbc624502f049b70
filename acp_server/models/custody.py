"""Whose a conversation is, and which other providers the user has let have a part of it. Pure.

A provider is `GEMINI`, however that is reached, or the name of a built-in one or of one in `acpServer.providers`.
These names are stored.
"""

from enum import StrEnum

from acp_server.base.values import value_type

GEMINI = "@gemini"  # no provider in settings can have this name
UNKNOWN = ""  # the user's choice could not be made out, so no provider counts as chosen


class Extent(StrEnum):
    """What a provider may be sent."""

    OWNER = "owner"  # everything, in place of the providers before it
    TURNS = "turns"  # everything, beside the owner: a hook or an override sends some steps there
    SUBAGENTS = "subagents"
    WEB = "web"  # searches, and pages to read


@value_type
class Custody:
    owner: str | None = None  # None until the first prompt or choice
    shared: frozenset[tuple[str, Extent]] = frozenset()

    def allows(self, provider: str, extent: Extent) -> bool:
        return provider == self.owner or not self.shared.isdisjoint([(provider, extent), (provider, Extent.TURNS)])

    def granting(self, provider: str, extent: Extent) -> "Custody":
        return Custody(provider) if extent is Extent.OWNER else Custody(self.owner, self.shared | {(provider, extent)})


def title_of(provider: str) -> str:
    return "Gemini" if provider == GEMINI else provider
