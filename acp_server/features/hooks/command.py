"""`/hooks`: listing hooks, and switching them on and off in the user's settings."""

from collections.abc import Sequence

from acp_server.agent.plugin import CommandError
from acp_server.base.markdown import code, inert, table
from acp_server.config.editing import disabled_in, edit_json_file
from acp_server.config.jsonc_edit import set_value
from acp_server.config.paths import gemini_dir
from acp_server.features.hooks.hook import Hook
from acp_server.features.hooks.registry import Registry
from acp_server.features.hooks.runner import masked

_USAGE = "Use `/hooks`, `/hooks enable NAME`, `/hooks disable NAME`, `/hooks enable-all` or `/hooks disable-all`."


def answer(registry: Registry, words: str) -> str:
    verb, _, name = words.partition(" ")
    verb, name = verb.lower(), name.strip()
    commands = [hook for hook in registry.hooks() if not callable(hook.action)]
    if verb in ("", "list", "show", "panel"):
        return _listing(registry)
    if verb in ("enable", "disable") and name:
        chosen = [hook for hook in commands if hook.name in (name, name.strip("\"'`"))]
        if not chosen:
            raise CommandError(f"There is no hook named {code(name[:100])}. `/hooks` lists them.")
    elif verb in ("enable-all", "disable-all"):
        chosen = commands
    else:
        raise CommandError(_USAGE)
    _switch(registry, [hook.name for hook in chosen], on=verb.startswith("enable"))
    return _listing(registry)


def _switch(registry: Registry, names: Sequence[str], *, on: bool) -> None:
    if not names:
        return
    path, env = gemini_dir() / "settings.json", registry.configuration.env
    if not on and any(masked(name, env) != name for name in names):
        raise CommandError("A hook without a `name` is switched off by its command, which holds a secret. Name it.")
    before = disabled_in(path, "hooksConfig")
    if on:
        after = [name for name in before if name not in names]
    else:
        after = [*before, *(name for name in dict.fromkeys(names) if name not in before)]
    edit_json_file(path, lambda text: set_value(text, ["hooksConfig", "disabled"], after))
    registry.configuration.reload()


def _listing(registry: Registry) -> str:
    snapshot = registry.configuration.snapshot
    rows = [_row(registry, hook) for hook in registry.hooks()]
    parts = [table(["Event", "Hook", "Matcher", "From", "State"], rows) if rows else "No hook is set up."]
    for key in ("hooksConfig.enabled", "hooksConfig.disabled"):
        if (value := snapshot.values.get(key)) and (value.value is False or value.value not in (True, ())):
            parts.append(f"`{key}` is set in {', '.join(map(code, value.sources))}.")
    waiting = snapshot.unaccepted if snapshot.trust.trusted else snapshot.project_grants
    if any(key.startswith("hooks.") for key in waiting):
        parts.append("This folder's own hooks do not run until you accept them with `/permissions trust`.")
    return "\n\n".join([*parts, *map(inert, registry.problems())])


def _row(registry: Registry, hook: Hook) -> list[str]:
    names = dict.fromkeys([hook.name, hook.name if callable(hook.action) else hook.action])
    what = [": ".join(code(masked(name, registry.configuration.env)) for name in names), inert(hook.description)]
    state = "on" if registry.is_on(hook) else "off"
    return [hook.event, " ".join(filter(None, what)), code(hook.matcher or "*"), inert(hook.source), state]
