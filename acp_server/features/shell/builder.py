"""Builds the shell and its sandbox."""

import os
from functools import partial

from acp_server.agent.plugin import Plugin
from acp_server.agent.services import Services
from acp_server.config.configuration import Configuration
from acp_server.config.sandbox_wish import sandbox_wish
from acp_server.config.sections.tools import SandboxSettings
from acp_server.features.shell.command import ShellOptions
from acp_server.features.shell.plugin import ShellPlugin
from acp_server.features.shell.sandboxed_mode import SandboxedMode
from acp_server.features.shell.sandboxing.oversight import Oversight
from acp_server.features.shell.sandboxing.review import ShellReview
from acp_server.features.shell.sandboxing.sandbox import Sandbox
from acp_server.features.shell.shell import Shell

_NO_LONG_FORM = SandboxSettings.model_construct()


def build_review(services: Services) -> list[Plugin]:
    """What asks about the settings and hooks that a command changed."""
    configuration, places = services.configuration, services.places
    options = partial(shell_options, configuration, services.options.sandbox)
    sandbox = Sandbox(services.configuration.env, lambda: places.roots, services.scratch, options)
    oversight = Oversight(sandbox, lambda: [*configuration.sources(), *places.guarded()], configuration.refresh)
    services.built.extend([sandbox, oversight])
    return [ShellReview(oversight, configuration, services.scratch)]


def build(services: Services) -> list[Plugin]:
    configuration, sandbox, oversight = services.configuration, services.find(Sandbox), services.find(Oversight)

    def grant_durations() -> list[str]:
        settings = configuration.settings
        durations = ["conversation", *(["project"] if settings.security.enable_permanent_tool_approval else [])]
        return [] if settings.always_allow_disabled else durations

    terminal, env = services.request.terminal, configuration.command_env
    shell = Shell(
        services.tasks, terminal, env, services.scratch, sandbox.options, sandbox, services.redactor, oversight
    )
    plugin = ShellPlugin(shell, grant_durations)
    services.facts.append(plugin.facts)
    sandboxed_mode = SandboxedMode(services.agent.controls, services.request.user, sandbox.backend)
    # A sandbox that is named may be a container, which is too dear to start for a picker.
    if services.options.serves == "editor" and sandbox.options().sandbox is None:
        services.tasks.start_soon(sandboxed_mode.check_soon)
    return [sandboxed_mode, plugin]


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
