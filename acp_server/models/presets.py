"""What `modelConfigs` makes of a model's name: the model that is meant, and the settings of its requests. Pure.

The values of Gemini CLI's built-in aliases count only in a chain that has an alias of the user's. So a request that
no entry speaks of is the same as with no `modelConfigs` at all.
"""

import contextlib
import dataclasses
import fnmatch
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from pydantic.alias_generators import to_camel

from acp_server.base.values import value_type
from acp_server.config.files import ConfigError
from acp_server.config.layers import Value
from acp_server.config.sections.model_configs import GenerateContentConfig, ModelMatch
from acp_server.models.catalog import AUTO, built_in_presets, is_built_in, model_choice, overlaid, resolve_model
from acp_server.models.wire import Json

MAX_CHAIN = 100
MAIN_SCOPE = "core"
_ALIAS_KEYS = ("modelConfigs.aliases", "modelConfigs.customAliases")
_OVERRIDE_KEYS = ("modelConfigs.overrides", "modelConfigs.customOverrides")
_SENT = GenerateContentConfig.__optional_keys__


@value_type
class Preset:
    model: str  # an id, or `auto`
    config: Json
    named: str = ""  # the model before overrides moved it


@value_type
class _Entry:
    """An alias or an override."""

    name: str
    place: str  # its file and key; nothing for one that is built in
    model: str
    config: Json
    extends: str = ""
    match: Json | None = None


class Presets:
    def __init__(self, values: Mapping[str, Value]) -> None:
        self.aliases = {entry.name: entry for entry in _entries(values, _ALIAS_KEYS)}
        self._overrides = list(_entries(values, _OVERRIDE_KEYS))

    def resolve(self, choice: str, agent: str | None = None, picked: str = "", own: Json | None = None) -> Preset:
        """The model and settings that a choice stands for.

        Raises `ConfigError` for an entry that cannot be followed.

        `picked` is the id that routing put in place of the choice's model. `own` is what a subagent's file sets,
        which beats aliases and yields to overrides.
        """
        chain = self._chain(choice) if choice in self.aliases else self._plain_chain(choice, picked)
        found = _folded(chain)
        base = picked if picked and choice in self.aliases else found.model
        levels = dict.fromkeys([base, _id(base)], 0) | {entry.name: n for n, entry in enumerate(chain, 1)}
        overrides = [entry for entry in self._overrides if _matches(entry.match or {}, levels, agent)]
        overrides.sort(key=lambda entry: (levels.get((entry.match or {}).get("model", ""), 0), len(entry.match or {})))

        model, seen = _folded(overrides, base).model, {entry.name for entry in chain}
        is_redirected = model != base
        # An alias was named where a model was expected.
        while (name := model if model in self.aliases else _id(model)) in self.aliases and name not in seen:
            seen.add(name)
            named = self._chain(name)
            model, chain = _folded(named).model, chain + named if is_redirected else named + chain
        if model in self.aliases and not _is_an_id(model) and self.aliases[model].model != model:
            raise ConfigError(f"{self.aliases[model].place} leads back to itself, and so to no model.")
        config = _folded([*chain, _Entry("", "", "", own or {}), *overrides]).config
        return Preset(picked if picked and _id(model) == AUTO else _id(model), config, found.model)

    def choices(self) -> Iterator[tuple[str, str]]:
        """The name and model of each alias that is worth offering."""
        for name in self.aliases:
            if is_built_in(name) or _is_side_request(name) or name in built_in_presets()["bases"]:
                continue
            try:
                if _is_choosable(name) and (model := self.resolve(name).model) not in (AUTO, name):
                    yield name, model
            except ConfigError:  # `problems` tells of it
                continue

    def problems(self) -> list[str]:
        """All that is written and not honoured."""
        found, parents = [], {entry.extends for entry in self.aliases.values() if entry.extends}
        for entry in (*self.aliases.values(), *self._overrides):
            try:
                if entry.match is None:
                    self.resolve(entry.name)
                else:
                    _folded([entry])
            except ConfigError as error:
                found.append(str(error))
            if unsent := [key for key in entry.config if key not in _SENT]:
                found.append(f"{entry.place}: acp-server does not send {_listed(unsent)}.")
            if _is_side_request((entry.match or {}).get("model", entry.name)):
                found.append(f"{entry.place} is for a side request, and `modelConfigs` does not apply to those.")
            if entry.match is None and not _is_choosable(entry.name) and entry.name not in parents:
                found.append(
                    f"{entry.place} cannot be chosen: its name is no model id, or is a built-in one's. Rename it."
                )
            if entry.match is not None and not _can_match(entry.match):
                found.append(f"{entry.place} never applies. Its `match` takes `model`, `overrideScope` or both.")
        return list(dict.fromkeys(found))

    def _plain_chain(self, choice: str, picked: str) -> list[_Entry]:
        """Of a name that is not the user's alias. Its ancestors still can be, and overrides can match them."""
        if choice in built_in_presets()["bases"]:
            return self._chain(choice, is_asked_for=True)
        model = picked or _id(choice)
        if model in self.aliases or _built_in(model):
            chain = self._chain(model)
        else:
            chain = [*self._chain("chat-base"), _Entry(model, "", model, {})]
        return [*chain, _Entry(choice, "", "", {})] if is_built_in(choice) else chain

    def _chain(self, name: str, *, is_asked_for: bool = False) -> list[_Entry]:
        """An alias and its ancestors, the root first."""
        chain: list[_Entry] = []
        while name:
            entry = self.aliases.get(name) or _built_in(name)
            child = next((each.place for each in reversed(chain) if each.place), "")
            if entry is None:
                raise ConfigError(f"{child} extends {_listed([name])}, which is not an alias.")
            if name in (names := [each.name for each in chain]):
                circle = sorted(names[names.index(name) :])
                place = next(self.aliases[each].place for each in circle if each in self.aliases)
                raise ConfigError(f"{place} extends itself, in a circle of {_listed(circle)}.")
            if len(chain) == MAX_CHAIN:
                raise ConfigError(f"{chain[0].place or child} has a chain of more than {MAX_CHAIN} aliases.")
            chain.append(entry)
            name = entry.extends
        if chain and _is_an_id(chain[0].name) and not any(entry.model for entry in chain):
            chain[0] = dataclasses.replace(chain[0], model=chain[0].name)
        has_values = is_asked_for or any(entry.place for entry in chain)
        return [entry if has_values else dataclasses.replace(entry, config={}) for entry in reversed(chain)]


def _entries(values: Mapping[str, Value], keys: Sequence[str]) -> Iterator[_Entry]:
    for key in keys:
        if not (given := values.get(key)):
            continue
        items: Any = given.value.items() if isinstance(given.value, Mapping) else enumerate(given.value)
        for name, item in items:
            place = f"{' or '.join(given.sources)}: {_listed([f'{key}.{name}'])}"
            inner = item.get("modelConfig", {})
            model, config = inner.get("model", ""), inner.get("generateContentConfig", {})
            yield _Entry(str(name), place, model, config, item.get("extends", ""), item.get("match"))


def _built_in(name: str) -> _Entry | None:
    presets = built_in_presets()
    if base := presets["bases"].get(name):
        return _Entry(name, "", "", base["config"], base.get("extends", ""))
    if not name.startswith(tuple(presets["makers"])):
        return None
    family = next((base for start, base in presets["families"].items() if name.startswith(start)), "chat-base")
    model = presets["renamed"].get(name, name.removesuffix("-base"))
    return _Entry(name, "", model, {}, "base" if name.endswith("-base") else family)


def _folded(entries: Sequence[_Entry], model: str = AUTO) -> Preset:
    """The entries merged into one. A later entry wins. The model is as it was written."""
    config: Json = {}
    for entry in entries:
        try:
            model = model_choice(entry.model) if entry.model else model
        except ConfigError as error:
            raise ConfigError(f"{entry.place}: {error}") from None
        config = overlaid(config, {key: value for key, value in entry.config.items() if key in _SENT})
    return Preset(model, config)


def _can_match(match: Json) -> bool:
    return bool(match) and match.keys() <= ModelMatch.__optional_keys__


def _matches(match: Json, names: Collection[str], agent: str | None) -> bool:
    # Gemini CLI's manual writes `codebaseInvestigator` for the agent `codebase_investigator`.
    scopes = (agent, to_camel(agent)) if agent else (MAIN_SCOPE,)
    is_in_scope = "overrideScope" not in match or match["overrideScope"] in scopes
    return (
        _can_match(match)
        and is_in_scope
        and ("model" not in match or any(name in names for name in _spellings(match["model"])))
    )


def _spellings(name: str) -> Iterator[str]:
    """`Flash` also stands for `flash` and for its id."""
    yield name
    with contextlib.suppress(ConfigError):
        yield from (model_choice(name), _id(model_choice(name)))


def _is_choosable(name: str) -> bool:
    try:
        return model_choice(name) == name
    except ConfigError:
        return False


def _id(choice: str) -> str:
    return choice if choice == AUTO else resolve_model(choice)


def _is_an_id(name: str) -> bool:
    """Whether it means a model even with no alias of that name."""
    return is_built_in(name) or "/" in name or name.startswith(tuple(built_in_presets()["makers"]))


def _is_side_request(name: str) -> bool:
    return any(fnmatch.fnmatchcase(name, known) for known in built_in_presets()["side_requests"])


def _listed(names: Sequence[str]) -> str:
    """Names as a list in Markdown. Names come from files, so they stay inside their backticks."""
    return ", ".join("`" + " ".join(name[:100].replace("`", "'").split()) + "`" for name in names[:20])
