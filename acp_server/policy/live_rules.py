"""All the rules in force for one project, from files, settings, flags and approvals, kept up to date."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from acp_server.base.values import value_type
from acp_server.config.configuration import Configuration
from acp_server.config.files import ConfigError
from acp_server.config.held import signal_path
from acp_server.config.paths import gemini_dir, is_home, state_dir, system_dir
from acp_server.config.settings import Settings
from acp_server.policy.approvals import Approval, Approvals
from acp_server.policy.index import RuleIndex
from acp_server.policy.patterns import has_dead_anchor
from acp_server.policy.rulebook import Rulebook
from acp_server.policy.rules import CheckerRule, Rule, Tier
from acp_server.policy.setting_rules import setting_rules
from acp_server.policy.sources import RuleLoader, RuleSource, admin_sources
from acp_server.policy.tool_names import suggestion


@value_type
class PolicyFlags:
    policies: Sequence[str] = ()
    admin_policies: Sequence[str] = ()
    allowed_tools: Sequence[str] = ()
    allowed_servers: Sequence[str] = ()

    def over(self, settings: Settings) -> Settings:
        """The settings with the flags added to them, except that the list of servers can only be narrowed."""
        tools, servers = settings.tools, settings.mcp.allowed
        if self.allowed_servers:
            unlimited = servers is None or "*" in servers
            servers = tuple(name for name in self.allowed_servers if unlimited or name in (servers or ()))
        return settings.model_copy(
            update={
                "policy_paths": (*settings.policy_paths, *self.policies),
                "admin_policy_paths": (*settings.admin_policy_paths, *self.admin_policies),
                "tools": tools.model_copy(update={"allowed": (*tools.allowed, *self.allowed_tools)}),
                "mcp": settings.mcp.model_copy(update={"allowed": servers}),
            }
        )


@value_type
class LoadedRules:
    """The rules at one moment."""

    rulebook: Rulebook
    checkers: RuleIndex[CheckerRule]
    has_patterns: bool
    faults: Sequence[str]  # files whose rules may be missing
    warnings: Sequence[str]


class LiveRules:
    def __init__(
        self,
        configuration: Configuration,
        flags: PolicyFlags,
        resolve: Callable[[str], Path],
        default_rules: Callable[[], Sequence[Rule]],
        extension_folders: Callable[[], Iterable[Path]] = tuple,
        extension_rules: Callable[[], Iterable[Rule]] = tuple,
    ) -> None:
        """Call `reload` when `extension_folders` or `extension_rules` would give others.

        `default_rules` may import the features, so it is not called before a rule is needed.
        """
        self._default_rules, self._extension_rules = default_rules, extension_rules
        self._configuration, self._resolve, self._extension_folders = configuration, resolve, extension_folders
        self._approvals = Approvals(state_dir() / "approvals", configuration.project)
        self._flags, self._loader = flags, RuleLoader()
        self.settings = flags.over(configuration.settings)
        self._current = self._load()
        configuration.on_change(self.reload)
        configuration.watch(lambda: [*self.paths(), signal_path()], self.reload)

    @property
    def current(self) -> LoadedRules:
        return self._current()

    @functools.cached_property
    def built_in_tools(self) -> frozenset[str]:
        """The names of all our tools, whether or not this session has them."""
        return frozenset(name for rule in self._default_rules() for name in rule.when.tools) - {"*"}

    @property
    def faults(self) -> list[str]:
        return [*self.current.faults, *self._configuration.broken]

    @property
    def folder_is_trusted(self) -> bool:
        return self._configuration.trusted

    def paths(self) -> list[Path]:
        """Every file and folder that rules come from."""
        return [*(source.path for source in self._sources()[0]), self._approvals.path]

    def reload(self) -> None:
        self.settings = self._flags.over(self._configuration.settings)
        self._current = self._load()

    def approve(self, approval: Approval, *, save: bool) -> None:
        """If it cannot be saved, it holds for the conversation, and `ConfigError` is raised."""
        try:
            (self._approvals.save if save else self._approvals.remember)(approval)
        except ConfigError:
            self._approvals.remember(approval)
            raise
        finally:
            self.reload()

    def forget_approvals(self) -> None:
        try:
            self._approvals.forget()
        finally:
            self.reload()

    def _sources(self) -> tuple[list[RuleSource], list[str]]:
        settings, root = self.settings, self._configuration.project
        sources, warnings = admin_sources(
            system_dir() / "policies", [self._resolve(name) for name in settings.admin_policy_paths]
        )
        sources.append(RuleSource(gemini_dir() / "policies", Tier.USER))
        trusted = self._configuration.project_policies_trusted
        for name in settings.policy_paths:
            if name in self._configuration.snapshot.project_policy_paths and name not in self._flags.policies:
                sources.append(RuleSource(self._resolve(name), Tier.WORKSPACE, trusted, required=True))
            else:
                sources.append(RuleSource(self._resolve(name), Tier.USER, required=True))
        if not is_home(root):
            sources.append(RuleSource(root / ".gemini/policies", Tier.WORKSPACE, trusted))
        if settings.admin.extensions.enabled:
            sources += [RuleSource(folder, Tier.EXTENSION) for folder in self._extension_folders()]
        return sources, warnings

    def _load(self) -> Callable[[], LoadedRules]:
        """Read the files now. Their rules are joined with the defaults when first needed."""
        sources, warnings = self._sources()
        loaded = self._loader.load(sources)
        rules = [*loaded.rules, *setting_rules(self.settings, self._configuration.snapshot.unaccepted)]
        rules += self._extension_rules()
        written, of_approvals = list(rules), []
        if not self.settings.always_allow_disabled:
            rules += self._approvals.conversation_rules()
            try:
                rules += self._approvals.saved_rules()
            except ConfigError as error:
                of_approvals.append(f"{error} Its approvals are not used; mend it, or run /policies forget.")
        checkers = RuleIndex(sorted(loaded.checkers, key=lambda rule: -rule.rank))
        has_patterns = any(rule.when.pattern for rule in rules)

        @functools.cache
        def joined() -> LoadedRules:
            remarks = [*warnings, *dict.fromkeys(_likely_mistakes(written, self.built_in_tools)), *of_approvals]
            return LoadedRules(
                Rulebook([*rules, *self._default_rules()]), checkers, has_patterns, loaded.faults, remarks
            )

        return joined


def _likely_mistakes(rules: Iterable[Rule], built_in_tools: frozenset[str]) -> Iterator[str]:
    """Rules that are valid, and yet never match what their author meant."""
    for rule in rules:
        if has_dead_anchor(rule.when.pattern):
            yield f'{rule.source}: ^ and $ never match in a commandRegex. Leave ^ out, and write " for the end.'
        for name in rule.when.tools if rule.when.mcp_server is None else ():
            if "(" in name:  # as `tools.exclude` would take it
                yield f"{rule.source}: there is no tool named {name!r}. A command goes in commandPrefix."
            elif meant := suggestion(name, built_in_tools):
                yield f"{rule.source}: there is no tool named {name!r}. Did you mean {meant}?"
