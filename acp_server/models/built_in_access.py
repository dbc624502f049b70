"""Which key and address a session uses for each built-in provider.

The user's own come from the process, their `.env` or a stored key. A project's `.env` counts only after a yes to those
very values. Trusting the folder is no such yes, since the file usually holds the application's own key. A project's
address is only ever sent that project's key.
"""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from acp_server.base.values import value_type
from acp_server.config.configuration import Configuration
from acp_server.config.files import ConfigError
from acp_server.config.loading import Snapshot
from acp_server.config.trust import accepted_digest, remember
from acp_server.models.available import OwnModels, own_models
from acp_server.models.built_in import BuiltInProvider, Origin, ProviderAccess, access_in, built_in_providers
from acp_server.models.providers import Providers

_REFUSED = "refused "  # before a stored digest


@value_type
class ProjectOffer:
    """What a project's `.env` has for one provider."""

    path: Path
    access: ProviderAccess

    @property
    def place(self) -> Path:
        """Under which the answer is stored."""
        return Path(f"{self.path}#{self.access.provider.name}")

    @property
    def digest(self) -> str:
        return hashlib.sha256(ascii((self.access.key, self.access.address)).encode()).hexdigest()


@value_type
class _Found:
    snapshot: Snapshot
    sign_in: object
    models: OwnModels


class BuiltInAccess:
    def __init__(self, providers: Providers, configuration: Configuration, added: Mapping[str, str] = {}) -> None:
        """`added` stands for more variables of the process, such as those of an editor's entry."""
        self._providers, self._configuration, self._added = providers, configuration, added
        self._answers: dict[tuple[Path, str], bool | None] = {}  # None where the user has yet to be asked
        self._latest: _Found | None = None

    def models(self) -> OwnModels:
        """Asked many times in each step, so it is worked out again only after a change."""
        snapshot, providers, latest = self._configuration.snapshot, self._providers, self._latest
        sign_in = (providers.keys, providers.is_signed_out, providers.picked)
        if not (latest and latest.snapshot is snapshot and latest.sign_in == sign_in):
            built_in = {provider.name: self._access(provider) for provider in self._in_force()}
            latest = self._latest = _Found(snapshot, sign_in, OwnModels(own_models(snapshot.settings), built_in))
        return latest.models

    def all(self) -> Mapping[str, ProviderAccess]:
        return self.models().built_in

    def offers(self, *, if_trusted: bool = False) -> dict[str, ProjectOffer]:
        """Those that have no answer yet, by provider."""
        found = (self._offer(provider, if_trusted=if_trusted) for provider in self._in_force())
        return {offer.access.provider.name: offer for offer in found if offer and self._answer(offer) is None}

    def decide(self, offer: ProjectOffer, accepted: bool, *, lasting: bool) -> None:
        """Take the user's answer. Raises `ConfigError` if it cannot be stored, and the session keeps it."""
        self._answers[offer.place, offer.digest], self._latest = accepted, None
        if lasting:
            remember({}, {offer.place: offer.digest if accepted else _REFUSED + offer.digest})

    def ask_again(self, name: str) -> None:
        if offer := self._offer(built_in_providers()[name]):
            self._answers[offer.place, offer.digest], self._latest = None, None

    def _in_force(self) -> list[BuiltInProvider]:
        """Not one whose name the user has taken, or may have in settings that cannot be read."""
        settings, lost = self._configuration.settings, self._configuration.snapshot.users_own.lost
        if settings.security.auth.enforced_type or "acpServer.providers" in lost:
            return []
        taken = {name.lower() for name in settings.acp_server.providers}
        return [each for each in built_in_providers().values() if each.name not in taken]

    def _access(self, provider: BuiltInProvider) -> ProviderAccess:
        offer = self._offer(provider)
        return offer.access if offer and self._answer(offer) else self._users(provider)

    def _users(self, provider: BuiltInProvider) -> ProviderAccess:
        if self._providers.is_signed_out and not provider.is_local:
            return ProviderAccess(provider)
        env = self._configuration.users_env
        variables = {name: self._added.get(name, env.get(name, "")) for name in provider.variables}
        own = access_in(provider, variables, Origin.VARIABLES)
        stored = self._providers.keys
        if own.key:
            return replace(own, origin=Origin.SIGN_IN) if provider.name == self._providers.picked else own
        if provider.name in stored.names:
            return replace(own, origin=Origin.SIGN_IN, key=stored.values.get(provider.name, ""), fault=stored.fault)
        return own if own.is_usable or stored.names else replace(own, fault=stored.fault)

    def _offer(self, provider: BuiltInProvider, *, if_trusted: bool = False) -> ProjectOffer | None:
        file = self._configuration.snapshot.project_env
        if not file or not (self._configuration.trusted or if_trusted) or self._providers.is_signed_out:
            return None
        offered, own = access_in(provider, file.variables, Origin.PROJECT), self._users(provider)
        if offered.address and offered.base_url != own.base_url:
            is_wanted = not self._is_set(provider.address_variable)
        else:  # only a key, for where requests go anyway
            is_the_applications = file.is_plain and (own.key or provider.is_local)
            is_overruled = any(map(self._is_set, provider.key_variables))
            is_wanted = bool(offered.key) and not (is_the_applications or is_overruled)
            offered = replace(offered, address=own.address)
        return ProjectOffer(file.path, offered) if is_wanted else None

    def _is_set(self, variable: str) -> bool:
        """Whether the process has it, which wins over every file."""
        return bool(self._added.get(variable, os.environ.get(variable, "")).strip())

    def _answer(self, offer: ProjectOffer) -> bool | None:
        if (question := (offer.place, offer.digest)) not in self._answers:
            try:
                stored = accepted_digest(offer.place)
            except ConfigError:  # it is among the configuration's problems
                stored = None
            self._answers[question] = {offer.digest: True, _REFUSED + offer.digest: False}.get(stored or "")
        return self._answers[question]
