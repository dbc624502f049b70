"""`acp-server doctor`: check the install, settings, access to the model and editors' entries, and say how to mend each.

To add a check, write a function that yields findings and list it in `CHECKS`. An entry's arguments and variables may
hold a key, so they are never printed.
"""

import argparse
import contextlib
import os
import platform
import shlex
import sys
import tempfile
import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path

import anyio

from acp_server import NAME, VERSION
from acp_server.agent.options import SessionOptions
from acp_server.app.project import rules_and_places
from acp_server.base.network import Network
from acp_server.base.private_files import PRIVATE_FOLDER
from acp_server.base.terminal_text import visible
from acp_server.cli import zed_bridge
from acp_server.cli.doctor_access import check_model, check_network
from acp_server.cli.doctor_sandbox import check_sandbox
from acp_server.cli.editor_entries import (
    EDITORS,
    Entry,
    launch_command,
    read_entries,
    temporary_install_warning,
)
from acp_server.cli.findings import Finding, Status
from acp_server.cli.vscode_setup import check_vscode
from acp_server.config import paths
from acp_server.config.configuration import Configuration
from acp_server.config.files import ConfigError, read_json_object
from acp_server.config.overview import trust_summary
from acp_server.features.code.servers.status import server_status
from acp_server.features.ide.status import status as ide_status
from acp_server.features.instructions.discovery import FALLBACK_NAME, Layout
from acp_server.features.skills.files import project_folders, read_skills, why_off
from acp_server.models.wire import Json
from ide_companion.link import Link
from sandbox.programs import find_program


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Tries a few commands in the sandbox, and sends one short request to each provider. "
        "Exits with 1 if something that the agent needs is broken."
    )


def run(arguments: argparse.Namespace) -> int:
    broken = 0
    for check in CHECKS:
        for finding in check():
            label = f"{finding.status.value:<6}{finding.subject:<11}"
            details = textwrap.indent(f"{finding.fact}\n{finding.remedy}".strip(), " " * len(label))
            print(label + details.lstrip(), flush=True)
            broken += finding.status is Status.BROKEN
    print(f"\n{broken} to mend." if broken else "\nNothing is broken.")
    return 1 if broken else 0


def check_install() -> Iterator[Finding]:
    yield Finding(Status.OK, "Python", f"{platform.python_version()} at {sys.executable}")
    warning = temporary_install_warning()
    fact = f"{NAME} {VERSION} at {shlex.join(launch_command())}"
    yield Finding(Status.NOTE if warning else Status.OK, "Command", fact, warning or "")


def check_ripgrep() -> Iterator[Finding]:
    if found := find_program("rg"):
        yield Finding(Status.OK, "ripgrep", found)
    else:
        yield Finding(Status.NOTE, "ripgrep", "Not on PATH. Search works without it; install it for large projects.")


def check_language_servers() -> Iterator[Finding]:
    for is_well, fact in server_status(Configuration(Path.cwd())):
        yield Finding(Status.OK if is_well else Status.NOTE, "Checks", fact)


def check_folders() -> Iterator[Finding]:
    for subject, folder in (("State", paths.state_dir()), ("Logs", paths.log_dir())):
        try:
            folder.mkdir(mode=PRIVATE_FOLDER, parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            fact = f"Cannot write in {folder}: {error.strerror}."
            yield Finding(Status.BROKEN, subject, fact, "Make that a folder that you own and may write in.")
        else:
            yield Finding(Status.OK, subject, str(folder))


def check_configuration() -> Iterator[Finding]:
    configuration = Configuration(Path.cwd())
    live_rules, _ = rules_and_places(configuration, SessionOptions(), paths.state_dir() / "scratch")
    of_network = Network.of(configuration.env).problems()  # they have a check of their own
    problems = [problem for problem in configuration.problems if problem not in of_network]
    for problem in problems:
        yield Finding(Status.BROKEN if problem in configuration.broken else Status.NOTE, "Settings", problem)
    if not problems:
        yield Finding(Status.OK, "Settings", trust_summary(configuration))
    for fault in live_rules.current.faults:
        yield Finding(Status.BROKEN, "Policy", fault, "Until that is mended, every change asks.")
    for warning in live_rules.current.warnings:
        yield Finding(Status.NOTE, "Policy", warning)


def check_claude_files() -> Iterator[Finding]:
    """What this folder has that was written for Claude Code, and whether it is used."""
    configuration = Configuration(Path.cwd())
    root, trust = configuration.root, configuration.snapshot.trust
    way_out = "Run `/permissions trust` in a conversation."
    if (path := root / FALLBACK_NAME).is_file():
        read = Layout(configuration.settings.context, [root]).files_in(root)
        if trust.source and not trust.trusted:
            yield Finding(Status.NOTE, "Context", f"{path.name} is not read, since this folder is not trusted.")
        elif path in read:
            yield Finding(Status.OK, "Context", f"{path.name} is read.")
        else:
            names = " and ".join(file.name for file in read) or "`context.fileName`"
            yield Finding(Status.OK, "Context", f"{path.name} gives way to {names}.")
    skills = read_skills(project_folders(root)[:1])
    if skills.items:
        fact, off = visible(f".claude/skills has {', '.join(skills.items)}."), why_off(configuration.settings)
        off = off or ("" if trust.trusted else f"They wait until this folder is trusted. {way_out}")
        yield Finding(Status.NOTE if off else Status.OK, "Skills", fact, off)
    for problem in skills.problems:
        yield Finding(Status.NOTE, "Skills", visible(problem))
    if (file := configuration.snapshot.mcp_file) and file.servers:
        fact = visible(f"{file.path.name} has {', '.join(file.servers)}.")
        if file.waiting:
            yield Finding(Status.NOTE, "MCP", fact, visible(f"Not accepted yet: {', '.join(file.waiting)}. {way_out}"))
        else:
            yield Finding(Status.OK, "MCP", fact, f"`{NAME} mcp list` tries them.")


def check_editors() -> Iterator[Finding]:
    for editor in EDITORS.values():
        path, setup = editor.settings_path(), f"`{NAME} setup {editor.name} --write`"
        try:
            entries = read_entries(path)
        except ConfigError as error:
            yield Finding(Status.BROKEN, editor.title, str(error), f"Mend the file, then run {setup}.")
            continue
        if not entries:
            yield Finding(Status.NOTE, editor.title, f"No entry in {path}. To add one, run {setup}.")
        for entry in entries:
            subject = f'"{entry.name}" in {path}'
            remedy = f"Run {setup}." if entry.name == NAME else f"Remove that entry, and run {setup}."
            status, fact = _judge_entry(entry)
            yield Finding(status, editor.title, f"{subject} {fact}", "" if status is Status.OK else remedy)


def _judge_entry(entry: Entry) -> tuple[Status, str]:
    if not entry.command:
        return Status.BROKEN, "has no command."
    if not find_program(os.path.expanduser(entry.command), {**os.environ, **entry.env}):
        return Status.BROKEN, f"starts {entry.command}, which is missing or cannot be run."
    if not entry.speaks_acp:
        return Status.BROKEN, "lacks --acp in its args."
    if not os.path.isabs(entry.command):
        return Status.NOTE, f"starts {entry.command}, which is not an absolute path, so the editor may not find it."
    return Status.OK, f"starts {entry.command}"


def check_zed_bridge() -> Iterator[Finding]:
    path, local = EDITORS["zed"].settings_path(), Path.cwd() / ".zed/settings.json"
    settings: Json = {}
    project: Json = {}
    with contextlib.suppress(ConfigError):  # check_editors reports the first, and Zed the second
        settings = (read_json_object(path) or {}) if read_entries(path) else {}
        project = read_json_object(local) or {}
    if not settings:
        return
    setup = f"Run `{NAME} setup zed --write`."
    if not (name := zed_bridge.borrowed_name(settings)):
        yield Finding(Status.NOTE, "Zed", f"It does not start `{NAME} lsp`. {zed_bridge.WITHOUT_IT}", setup)
        return
    if not find_program(program := str(settings["lsp"][name]["binary"].get("path"))):
        yield Finding(Status.BROKEN, "Zed", f"lsp.{name} starts {program}, which is missing or cannot be run.", setup)
        return
    gaps = {
        setup: zed_bridge.left_out(settings, name),
        f'Add "{name}" to each language_servers list in {local}.': zed_bridge.left_out_by_project(project, name),
        f"Remove enable_language_server from {path}.": zed_bridge.turned_off(settings),
        f"Remove enable_language_server from {local}.": zed_bridge.turned_off(project),
    }
    for remedy, languages in gaps.items():
        if languages:
            fact = f"It does not start `{NAME} lsp` for {', '.join(languages)}. {zed_bridge.WITHOUT_IT}"
            yield Finding(Status.NOTE, "Zed", fact, remedy)
    if not any(gaps.values()):
        yield Finding(Status.OK, "Zed", f"It starts `{NAME} lsp`, as {name}, for each language that it knows.")


def check_companion() -> Iterator[Finding]:
    connected, rows = anyio.run(_try_companion)
    yield Finding(Status.OK, "IDE", rows.pop("IDE"))
    fact, details = rows.pop("Companion"), "\n".join(f"{name}: {text}" for name, text in rows.items())
    yield Finding(Status.OK if connected else Status.NOTE, "Companion", fact, details)


async def _try_companion() -> tuple[bool, dict[str, str]]:
    link = Link(Path.cwd(), os.environ, VERSION)
    link.allow(Configuration(link.root).settings.ide.enabled)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(link.run)
        await link.ready()
        found = link.connection is not None, await ide_status(link, client="")
        tasks.cancel_scope.cancel()
    return found


CHECKS: list[Callable[[], Iterator[Finding]]] = [
    check_install,
    check_ripgrep,
    check_sandbox,
    check_language_servers,
    check_folders,
    check_configuration,
    check_claude_files,
    check_editors,
    check_vscode,
    check_zed_bridge,
    check_companion,
    check_network,
    check_model,
]
