"""A folder's settings and rules, for a session and for the subcommands that say what one would do."""

from collections.abc import Sequence
from pathlib import Path

from acp_server.agent.options import SessionOptions
from acp_server.app.features import default_rules
from acp_server.config.configuration import Configuration
from acp_server.config.paths import gemini_dir, state_dir, system_dir
from acp_server.features.extensions.active import ActiveExtensions
from acp_server.policy.live_rules import LiveRules, PolicyFlags
from acp_server.policy.places import Places


def configuration_for(root: Path, options: SessionOptions, project: Path | None = None) -> Configuration:
    """Settings, with the options laid over them. Those of the policy are not: each adds in its own way."""
    flags = {"model.name": options.model, "context.includeDirectories": list(options.include_directories)}
    given = {key: value for key, value in flags.items() if value}
    limit = {} if options.max_cost is None else {"acpServer.cost.limit": options.max_cost}
    return Configuration(root, flags=given | limit, skip_trust=options.skip_trust, project=project)


def rules_and_places(
    configuration: Configuration,
    options: SessionOptions,
    scratch: Path,
    more_roots: Sequence[Path] = (),
    active_extensions: ActiveExtensions | None = None,
) -> tuple[LiveRules, Places]:
    """Without `active_extensions`, this reads those that are installed now, and blocks."""
    root = configuration.root

    def roots() -> list[Path]:
        return [*more_roots, *map(places.resolve, configuration.settings.context.include_directories)]

    def guarded() -> list[Path]:
        return [*live_rules.paths(), root / ".gemini", gemini_dir(), system_dir(), state_dir()]

    places: Places = Places(root, scratch, roots, guarded, lambda: configuration.settings.general.plan.directory)
    flags = PolicyFlags(options.policy, options.admin_policy, options.allowed_tools, options.allowed_mcp_server_names)
    active_extensions = active_extensions or ActiveExtensions(configuration, options.extensions).load()
    live_rules: LiveRules = LiveRules(
        configuration, flags, places.resolve, default_rules, active_extensions.policy_folders, active_extensions.rules
    )
    return live_rules, places
