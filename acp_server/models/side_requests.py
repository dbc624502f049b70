"""Side requests: one question to a model, outside the conversation and with none of our tools.

These do not pass through the plug-ins, so the caller keeps secrets out of them.
"""

import contextlib
import dataclasses
import random
from typing import TypeVar

import anyio
from pydantic import BaseModel, ValidationError

from acp_server.config.validation import explain
from acp_server.models.errors import Fault, ModelError, passing
from acp_server.models.reply import Ending, Reply
from acp_server.models.wire import MAIN, UTILITY, Model, Request

MAX_ATTEMPTS = 3
MAX_WAIT_SECONDS = 10  # the user is told nothing of these waits
STALL_SECONDS = 120
_FIRST_PAUSE_SECONDS = 0.2

Answer = TypeVar("Answer", bound=BaseModel)


async def ask_aside(model: Model, request: Request) -> Reply:
    """A complete reply. Raises `ModelError`, also for one that was refused or cut short."""
    request = dataclasses.replace(request, aside=True, purpose=UTILITY if request.purpose == MAIN else request.purpose)
    for attempt in range(MAX_ATTEMPTS - 1):
        try:
            return await _attempt(model, request)
        except ModelError as error:
            if error.fault is not Fault.PASSING or error.wait > MAX_WAIT_SECONDS:
                raise
            await anyio.sleep(error.wait + _FIRST_PAUSE_SECONDS * 3**attempt * random.uniform(0.5, 1))
    return await _attempt(model, request)


async def ask_aside_for(shape: type[Answer], model: Model, request: Request) -> Answer:
    """An answer in JSON, whose schema the model is given. Raises `ModelError`, also for one of another shape."""
    config = request.config | {"responseMimeType": "application/json", "responseJsonSchema": shape.model_json_schema()}
    reply = await ask_aside(model, dataclasses.replace(request, config=config))
    try:
        return shape.model_validate_json(reply.text.strip().removeprefix("```json").strip("`"))
    except ValidationError as error:
        raise ModelError(Fault.OTHER, f"{request.model} did not answer in the form asked ({explain(error)}).") from None


async def _attempt(model: Model, request: Request) -> Reply:
    reply = Reply()
    async with contextlib.aclosing(model.stream(request)) as chunks:
        with anyio.move_on_after(STALL_SECONDS) as stall:
            async for chunk in chunks:
                stall.deadline = anyio.current_time() + STALL_SECONDS
                reply.add(chunk)
    if stall.cancelled_caught:
        raise ModelError(Fault.OTHER, f"{request.model} sent nothing for {STALL_SECONDS // 60} minutes.")
    if reply.ending in (Ending.EMPTY, Ending.BROKEN):
        raise passing(f"{request.model} gave no whole answer.")
    if reply.ending is not Ending.COMPLETE:
        raise ModelError(Fault.OTHER, f"{request.model} stopped early, giving the reason {reply.reason}.")
    return reply
