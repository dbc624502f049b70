"""Builds the router, its classifiers, and the question about another provider."""

from acp_server.agent.plugin import Plugin
from acp_server.agent.services import Services
from acp_server.features.routing.classifier import Classifier
from acp_server.features.routing.consent import DestinationConsent
from acp_server.features.routing.plugin import Router
from acp_server.models.catalog import resolve_model
from acp_server.models.meter import Meter
from acp_server.models.routes import Availability


def build(services: Services) -> list[Plugin]:
    configuration, hide, models = services.configuration, services.redactor.hide, services.models
    availability = models.availability
    is_played_back = bool(services.options.fake_responses)
    consent = DestinationConsent(models.destinations, hide, lambda: models.choices().model())
    return [
        *([] if is_played_back else [consent]),
        Router(
            availability,
            lambda: [] if is_played_back else _classifiers(services, availability),
            hide,
            lambda: configuration.settings.general.plan.model_routing,
            announces=not is_played_back,  # no model is answering
            clear_step=None if is_played_back else consent.clear_step,
        ),
    ]


def _classifiers(services: Services, availability: Availability) -> list[Classifier]:
    settings = services.configuration.settings
    own = settings.acp_server.routing.classifier
    is_own = own in services.agent.controls.available_models.own()
    names = [*([own] if is_own else []), resolve_model("flash-lite")]
    others = [Classifier(services.model, name, availability) for name in names]
    gemma = settings.experimental.gemma_model_router
    users = services.configuration.snapshot.users_own.settings.experimental.gemma_model_router
    if not gemma.enabled or gemma.classifier.host != users.classifier.host:  # no project says where prompts go
        return others
    from acp_server.features.routing.gemma import LocalGemma

    local = Meter(LocalGemma(gemma.classifier.host), services.model.stats)
    return [Classifier(local, gemma.classifier.model, availability), *others]
