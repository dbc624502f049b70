"""Commands, their sandbox, and background jobs."""

import os
from functools import partial

from acp_server.agent.services import Services
from acp_server.app.settings import sandbox_wish
from acp_server.config.configuration import Configuration
from acp_server.config.sections.tools import SandboxSettings
from acp_server.features.shell.confining.oversight import Oversight
from acp_server.features.shell.confining.review import ShellReview
from acp_server.features.shell.confining.sandbox import Sandbox
from acp_server.features.shell.options import ShellOptions
from acp_server.features.shell.plugin import ShellPlugin
from acp_server.features.shell.shell import Shell
from acp_server.policy.places import Places

_NO_LONG_FORM = SandboxSettings.model_construct()


def shell_plugins(parts: Services, places: Places) -> tuple[ShellPlugin, ShellReview]:
    configuration = parts.configuration
    options = partial(shell_options, configuration, parts.options.sandbox)

    def grant_lengths() -> list[str]:
        settings = configuration.settings
        lengths = ["conversation", *(["project"] if settings.security.enable_permanent_tool_approval else [])]
        return [] if settings.always_allow_disabled else lengths

    sandbox = Sandbox(parts.env, lambda: places.roots, parts.scratch, options)
    oversight = Oversight(
        sandbox, options, lambda: [*configuration.sources(), *places.guarded()], configuration.refresh
    )
    terminal, env = parts.opening.terminal, configuration.command_env
    shell = Shell(parts.tasks, terminal, env, parts.scratch, options, sandbox, parts.redactor, oversight)
    return ShellPlugin(shell, grant_lengths), ShellReview(oversight, configuration, parts.scratch)


def shell_options(configuration: Configuration, flag: str | bool | None = None) -> ShellOptions:
    tools, security = configuration.settings.tools, configuration.settings.security
    wish, long_form = tools.sandbox, _NO_LONG_FORM
    if isinstance(wish, SandboxSettings):
        long_form = wish
    network = long_form.network_access if tools.sandbox_network_access is None else tools.sandbox_network_access
    named = (*tools.sandbox_allowed_paths, *long_form.allowed_paths)
    allowed = [name for name in named if name.strip() and "\0" not in name]
    return ShellOptions(
        inactivity_timeout=tools.shell.inactivity_timeout,
        variables=configuration.settings.variable_filter(),
        sandbox=sandbox_wish(configuration, flag),
        network=not security.tool_sandboxing if network is None else network,
        allowed_paths=[configuration.root / os.path.expanduser(name) for name in allowed],
        image=long_form.image.strip(),
    )
