"""Which language servers would check edits in a folder, for `doctor`. Blocks, and starts none."""

from collections.abc import Iterator

from acp_server.config.configuration import Configuration
from acp_server.config.sandbox_wish import sandbox_wish
from acp_server.features.code.servers.launch import UNCONFINED, offline_backend
from acp_server.features.code.servers.table import find_program, server_specs


def server_status(configuration: Configuration) -> Iterator[tuple[bool, str]]:
    """Sentences, each with whether all is well."""
    specs = server_specs(configuration.settings.acp_server.language_servers)
    any_found = False
    for language in dict.fromkeys(spec.serves for spec in specs):
        candidates = [spec for spec in specs if spec.serves == language]
        found = ((spec, find_program(spec, [configuration.root])) for spec in candidates)
        spec, program = next((each for each in found if each[1]), (candidates[0], None))
        any_found |= bool(program)
        if not (spec.command and spec.languages):
            yield False, f"{language}: its entry in acpServer.languageServers needs a command and languages."
        elif program:
            yield True, f"{language}: {spec.name} at {program}"
        else:
            yield (
                False,
                f"{language}: no language server. To check callers too, install {spec.install or spec.command[0]}.",
            )
    if any_found and not configuration.trusted:
        yield False, "No language server runs here, since the folder is not trusted. `/permissions trust` trusts it."
    if any_found and not offline_backend():
        if sandbox_wish(configuration, None) is False:
            yield False, "Language servers run with your rights: nothing here confines them, and the sandbox is off."
        else:
            yield False, f"No language server is started, since {UNCONFINED}."
