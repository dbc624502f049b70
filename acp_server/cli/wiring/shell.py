"""Commands, their sandbox, and background jobs."""

import os
from functools import partial

from acp_server.cli.wiring.parts import Parts
from acp_server.cli.wiring.settings import sandbox_wish
from acp_server.config.configuration import Configuration
from acp_server.config.sections.tools import SandboxSettings
from acp_server.plugins.shell import Commands
from acp_server.policy.places import Places
from acp_server.tools.shell.options import ShellOptions
from acp_server.tools.shell.sandboxing import Sandbox
from acp_server.tools.shell.shell import Shell

_NO_LONG_FORM = SandboxSettings.model_construct()


def shell_plugin(parts: Parts, places: Places) -> Commands:
    options = partial(shell_options, parts.configuration, parts.arguments.sandbox)
    sandbox = Sandbox(parts.env, lambda: places.roots, parts.scratch, options, guarded=places.guarded)
    hide = parts.redactor.hide_known
    return Commands(Shell(parts.tasks, parts.opening.terminal, parts.env, parts.scratch, options, sandbox, hide))


def shell_options(configuration: Configuration, flag: str | bool | None = None) -> ShellOptions:
    tools, security = configuration.settings.tools, configuration.settings.security
    redaction, wish, long_form = security.environment_variable_redaction, tools.sandbox, _NO_LONG_FORM
    if isinstance(wish, SandboxSettings):
        long_form = wish
    network = long_form.network_access if tools.sandbox_network_access is None else tools.sandbox_network_access
    named = (*tools.sandbox_allowed_paths, *long_form.allowed_paths)
    allowed = [name for name in named if name.strip() and "\0" not in name]
    return ShellOptions(
        inactivity_timeout=tools.shell.inactivity_timeout,
        redact_environment=redaction.enabled,
        allowed_variables=redaction.allowed,
        blocked_variables=(*redaction.blocked, *configuration.settings.acp_server.key_variables),
        sandbox=sandbox_wish(configuration, flag),
        network=not security.tool_sandboxing if network is None else network,
        allowed_paths=[configuration.root / os.path.expanduser(name) for name in allowed],
        image=long_form.image.strip(),
    )
