"""Builds the commands that report, from the facts that other features offer."""

from acp_server.agent.plugin import Plugin, Toolbox
from acp_server.agent.services import Services
from acp_server.config.overview import rows
from acp_server.config.paths import log_dir
from acp_server.features.info.about import about_commands
from acp_server.features.info.auth import auth_command
from acp_server.features.info.bug import bug_command
from acp_server.features.info.stats import Statistics


def build(services: Services) -> list[Plugin]:
    async def facts() -> dict[str, str]:
        of_features = {name: value for source in services.facts for name, value in (await source()).items()}
        editor = services.request.client or "none"
        return {"Access": services.models.describe(), **of_features, "Editor": editor, "Logs": str(log_dir())}

    def settings() -> list[str]:
        given = [row for row in rows(services.configuration) if row.source != "default"]
        return [*(f"{row.name} = {row.value} ({row.source})" for row in given), *services.configuration.problems]

    bug = bug_command(facts, settings, services.redactor.hide)
    commands = [*about_commands(facts), auth_command(services.models.line), bug]
    return [Toolbox(commands=commands), Statistics(services.model.stats)]
