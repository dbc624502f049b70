"""Builds the web tools and citations."""

from acp_server.agent.plugin import Plugin
from acp_server.agent.services import Services
from acp_server.features.web.citations import Citations
from acp_server.features.web.context import Web
from acp_server.features.web.plugin import WebTools
from acp_server.models.wire import WEB_REQUEST


def build(services: Services) -> list[Plugin]:
    configuration, models = services.configuration, services.models
    web = Web(
        services.model,
        models.available_models.has_gemini,
        services.redactor.hide,
        services.configuration.env,
        lambda: configuration.settings.acp_server.web_fetch.allowed_hosts,
        lambda: configuration.settings.experimental.direct_web_fetch or not models.destinations.allows(WEB_REQUEST),
    )
    return [WebTools(web), Citations()]
