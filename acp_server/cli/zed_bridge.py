"""The settings that make Zed start `acp-server lsp` for every language, beside the servers that it already starts."""

from collections.abc import Mapping
from typing import Any

from acp_server.cli.bridge_entries import bridge_command
from acp_server.cli.editor_entries import names_us
from acp_server.config.files import packaged_table
from acp_server.config.jsonc_edit import set_value

Settings = Mapping[str, Any]
Keys = tuple[str, ...]

WITHOUT_IT = "Without it, the agent sees unsaved text only in files that have come up in the conversation."

_OTHERS = "..."  # in a list, every server of the language that is not named
_FOR_ALL: Keys = ("language_servers",)
_SERVERS = packaged_table(__file__, "zed_servers.toml")


def borrowed_name(settings: Settings) -> str | None:
    """The server whose program these settings replace with the bridge."""
    for name in _object(settings, "lsp"):
        binary = _object(settings, "lsp", name, "binary")
        arguments = binary.get("arguments")
        words = [binary.get("path"), *(arguments if isinstance(arguments, list) else [])]
        if any(names_us(str(word)) for word in words):
            return name
    return None


def name_to_borrow(settings: Settings) -> str | None:
    """One that the settings neither configure nor list. Best is one that they do not start through `...` either."""
    lists = _lists(settings)
    unnamed = [
        name
        for name in _SERVERS["spare"]
        if not _object(settings, "lsp", name) and not any(name in names for names in lists.values())
    ]

    def is_started(name: str) -> bool:
        names = lists.get(_for_language(_SERVERS["spare"][name]), lists[_FOR_ALL])
        return _OTHERS in names and f"!{name}" not in names

    return borrowed_name(settings) or min(unnamed, key=is_started, default=None)


def with_bridge(text: str, settings: Settings, name: str) -> str:
    """Add to `text` what `settings` need. The bridge goes last, since Zed formats with a language's first server."""
    command, *arguments = bridge_command()
    text = set_value(text, ["lsp", name, "binary", "path"], command)
    text = set_value(text, ["lsp", name, "binary", "arguments"], arguments)
    for keys, names in _lists(settings, name).items():
        if keys not in _given_lists(settings):
            text = set_value(text, keys, [])  # a list that grows from empty stays on one line
        if name not in names:
            text = set_value(text, keys, [*(other for other in names if other != f"!{name}"), name])
    return text


def left_out(settings: Settings, name: str) -> list[str]:
    """The languages whose lists lack the bridge."""
    return [_language(keys) for keys, names in _lists(settings, name).items() if name not in names]


def left_out_by_project(settings: Settings, name: str) -> list[str]:
    """Likewise for a project's `.zed/settings.json`, whose lists replace the user's."""
    return [_language(keys) for keys, names in _given_lists(settings).items() if name not in names]


def turned_off(settings: Settings) -> list[str]:
    """The languages for which Zed is told to start no server at all."""
    scopes = {_language(_FOR_ALL): settings}
    scopes |= {language: _object(settings, "languages", language) for language in _object(settings, "languages")}
    return [language for language, scope in scopes.items() if scope.get("enable_language_server") is False]


def _lists(settings: Settings, ours: str = "") -> dict[Keys, list[Any]]:
    """Each list that needs the bridge. Zed's own are not in force where the user has chosen for all languages."""
    given = _given_lists(settings)
    if [name for name in given.get(_FOR_ALL, [_OTHERS]) if name != ours] != [_OTHERS]:
        return given
    defaults = {_for_language(language): names for language, names in _SERVERS["defaults"].items()}
    return {_FOR_ALL: [_OTHERS]} | defaults | given


def _given_lists(settings: Settings) -> dict[Keys, list[Any]]:
    found = {_FOR_ALL: settings.get("language_servers")}
    for language in _object(settings, "languages"):
        found[_for_language(language)] = _object(settings, "languages", language).get("language_servers")
    return {keys: names for keys, names in found.items() if isinstance(names, list)}


def _for_language(language: str) -> Keys:
    return "languages", language, "language_servers"


def _language(keys: Keys) -> str:
    return "languages in general" if keys == _FOR_ALL else keys[1]


def _object(value: Any, *keys: str) -> dict[str, Any]:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}
