"""`/agents`."""

from collections.abc import Callable

from acp_server.agent.plugin import CommandError
from acp_server.base.markdown import code, inert, table
from acp_server.config.editing import edit_json_file
from acp_server.config.jsonc_edit import set_value
from acp_server.config.paths import gemini_dir
from acp_server.features.subagents.definition import Definition
from acp_server.features.subagents.registry import Registry


def agents_command(registry: Registry, rest: str, obstacle: Callable[[Definition], str]) -> str:
    """`obstacle` says what keeps an agent from being used, if anything does."""
    if not registry.is_on:
        return "Subagents are off, since `experimental.enableAgents` is false."
    registry.refresh(force=True)
    match rest.lower().split():
        case [] | ["list" | "reload" | "refresh"]:
            rows = [
                (code(name), inert(found.description), inert(found.origin.label), obstacle(found) or "on")
                for name, found in registry.definitions().items()
            ]
            return "\n\n".join([table(["Agent", "For", "From", "State"], rows), *map(inert, registry.problems)])
        case [("enable" | "disable") as verb, name]:
            return _switch(registry, _named(registry, name).name, on=verb == "enable")
        case ["config", name]:
            return _details(_named(registry, name))
    raise CommandError("Use `/agents`, or follow it with `reload`, `enable NAME`, `disable NAME` or `config NAME`.")


def _named(registry: Registry, name: str) -> Definition:
    definitions = registry.definitions()
    if name not in definitions:
        raise CommandError(f"There is no agent {code(name[:100])}. There are: {', '.join(map(code, definitions))}.")
    return definitions[name]


def _switch(registry: Registry, name: str, *, on: bool) -> str:
    path = gemini_dir() / "settings.json"
    edit_json_file(path, lambda text: set_value(text, ["agents", "overrides", name, "enabled"], on))
    registry.configuration.reload()
    if registry.definitions()[name].enabled != on:
        return f"Saved in {code(str(path))}, but the project's or the system's `agents.overrides` outranks that."
    return f"{code(name)} is now {'on' if on else 'off'}, in {code(str(path))}."


def _details(definition: Definition) -> str:
    rows = [("From", code(str(definition.origin.path or definition.origin.label)))]
    if definition.remote:
        rows.append(("Card", code(definition.remote.card_url or "in the file")))
    else:
        temperature = definition.temperature
        rows += [
            ("Tools of the session's", ", ".join(map(code, definition.tools)) or "none"),
            ("`modelConfig.model`", code(definition.model)),
            ("`modelConfig.generateContentConfig.temperature`", "default" if temperature is None else f"{temperature}"),
            ("`runConfig.maxTurns`", str(definition.max_turns)),
            ("`runConfig.maxTimeMinutes`", f"{definition.minutes:g}"),
        ]
    where = f"Change these in settings, under `agents.overrides.{definition.name}`."
    return f"{table([code(definition.name), ''], rows)}\n\n{where}"
