"""Scoring how complex a prompt is."""

import logging
from collections.abc import Sequence
from pathlib import Path

import anyio
from pydantic import BaseModel, ConfigDict, Field

from acp_server.base.values import value_type
from acp_server.models.errors import Fault, ModelError
from acp_server.models.routes import Availability, Unavailability
from acp_server.models.side_requests import ask_aside_for
from acp_server.models.wire import ROUTING, Model, Request

PATIENCE_SECONDS = 1.5  # for all classifiers together

log = logging.getLogger(__name__)


class _Score(BaseModel):
    model_config = ConfigDict(defer_build=True)

    complexity: int = Field(ge=1, le=100)


@value_type
class Classifier:
    """Any model, hosted or local, as a classifier."""

    model: Model
    name: str
    availability: Availability

    async def score(self, conversation: str) -> int | None:
        """From 1 to 100, or None for no opinion."""
        if self.name in self.availability.troubles():
            return None
        system = Path(__file__).with_name("classifier.md").read_text(encoding="utf-8")
        request = Request(self.name, [{"role": "user", "parts": [{"text": conversation}]}], system, purpose=ROUTING)
        try:
            return (await ask_aside_for(_Score, self.model, request)).complexity
        except ModelError as error:
            log.info("The classifier gave no score: %s", error.cause)
            if error.fault is Fault.QUOTA:
                self.availability.note(self.name, Unavailability.QUOTA, error.wait)
            return None


async def first_score(classifiers: Sequence[Classifier], conversation: str) -> int | None:
    with anyio.move_on_after(PATIENCE_SECONDS):
        for classifier in classifiers:
            if (score := await classifier.score(conversation)) is not None:
                return score
    return None
