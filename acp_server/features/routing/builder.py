"""Choosing the model, stopping loops, and counting what was used."""

from acp_server.agent.plugin import Plugin
from acp_server.agent.services import Services
from acp_server.app.models import Models
from acp_server.features.info.stats import Statistics
from acp_server.features.loops.guard import LoopGuard
from acp_server.features.loops.judge import Judge
from acp_server.features.loops.step_limit import StepLimit
from acp_server.features.routing.classifier import Classifier, ModelClassifier
from acp_server.features.routing.consent import DestinationConsent
from acp_server.features.routing.plugin import Router
from acp_server.models.availability import Availability
from acp_server.models.catalog import resolve_model
from acp_server.models.meter import Meter


def routing_plugins(parts: Services, models: Models) -> list[Plugin]:
    configuration, hide, availability = parts.configuration, parts.redactor.hide, Availability()
    is_played_back = bool(parts.options.fake_responses)
    consent = DestinationConsent(models.destinations, hide, lambda: models.choices().model())
    return [
        *([] if is_played_back else [consent]),
        Statistics(parts.model.stats),
        StepLimit(lambda: configuration.settings.model.max_session_turns),
        LoopGuard(
            lambda: not configuration.settings.model.disable_loop_detection,
            None if is_played_back else Judge(parts.model, availability, hide),
            parts.scratch,
        ),
        Router(
            availability,
            lambda: [] if is_played_back else _classifiers(parts, availability),
            hide,
            lambda: configuration.settings.general.plan.model_routing,
            announces=not is_played_back,  # no model is answering
            clear_step=None if is_played_back else consent.clear_step,
        ),
    ]


def _classifiers(parts: Services, availability: Availability) -> list[Classifier]:
    settings = parts.configuration.settings
    own = settings.acp_server.routing.classifier
    names = (
        [own, resolve_model("flash-lite")]
        if own in parts.controls.available_models.own()
        else [resolve_model("flash-lite")]
    )
    others = [ModelClassifier(parts.model, name, availability) for name in names]
    gemma = settings.experimental.gemma_model_router
    users = parts.configuration.snapshot.users_own.settings.experimental.gemma_model_router
    if not gemma.enabled or gemma.classifier.host != users.classifier.host:  # no project says where prompts go
        return [*others]
    from acp_server.features.routing.gemma import LocalGemma

    local = Meter(LocalGemma(gemma.classifier.host), parts.model.stats)
    return [ModelClassifier(local, gemma.classifier.model, availability), *others]
