"""The model that the bot's labelling reflex asks, reached as a session would reach it."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from anyio.from_thread import start_blocking_portal

from acp_server.agent.agent import Controls
from acp_server.agent.models import Models
from acp_server.base.redaction import Redactor
from acp_server.bot.pulse.label import Ask, Guess
from acp_server.config.configuration import Configuration
from acp_server.conversations.conversation import Conversation
from acp_server.models.access import NoAccessError
from acp_server.models.catalog import model_choice, resolve_model
from acp_server.models.providers import Providers
from acp_server.models.side_requests import ask_aside_for
from acp_server.models.wire import Request
from acp_server.policy.modes import Mode


@contextlib.contextmanager
def labeller(root: Path, model: str, say: Callable[[str], None]) -> Iterator[Ask | None]:
    """None if no model is named, or there is no access to one."""
    if not model:
        yield None
        return
    configuration = Configuration(root)
    controls = Controls(Mode.DEFAULT, model_choice(model), model_was_chosen=True)  # by whoever set the bot up
    models = Models(Providers(Redactor()), configuration, controls, Conversation())
    with start_blocking_portal() as portal:

        def ask(request: Request) -> Guess:
            request = dataclasses.replace(request, model=resolve_model(request.model))
            return portal.call(partial(ask_aside_for, Guess, models.dispatcher, request))

        try:
            portal.call(partial(models.connect, can_ask=False))
        except NoAccessError:
            say("There is no access to a model, so only the rules are used. Set GEMINI_API_KEY to add one.")
        else:
            yield ask
            return
    yield None
