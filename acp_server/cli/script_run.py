"""What one headless command line does, from its flags to its exit code. Signals and stdio are the caller's."""

import argparse
import os
from pathlib import Path

import anyio

from acp_server.agent.host import SessionRequest
from acp_server.agent.models import listed_models, presets_in
from acp_server.app.host import LocalHost
from acp_server.app.project import configuration_for
from acp_server.app.worktrees import enter_worktree
from acp_server.base.errors import ExplainedError
from acp_server.config.configuration import Configuration
from acp_server.config.files import ConfigError
from acp_server.conversations.store import Store
from acp_server.features.settings.following import barred_modes, learn_keys
from acp_server.headless import stored
from acp_server.headless.console import Console
from acp_server.headless.failures import Exit, Failure, InputError, cancelled, failure_of
from acp_server.headless.piped import FIRST_BYTE_SECONDS, read_piped
from acp_server.headless.printers import PRINTERS, Outcome
from acp_server.headless.streams import Streams, plain
from acp_server.workspace.errors import FileError
from acp_server.workspace.workspace import Workspace

_RAW_WARNING = (
    "--raw-output lets the model's text control your terminal. Add --accept-raw-output-risk to silence this warning."
)


class ScriptRun:
    def __init__(
        self,
        arguments: argparse.Namespace,
        host: LocalHost,
        streams: Streams,
        stdin: int | None,
        scope: anyio.CancelScope,
    ) -> None:
        """`stdin` is a descriptor, or None if nothing can be piped in. Cancelling `scope` ends the run."""
        self._arguments, self._host, self._streams, self._stdin = arguments, host, streams, stdin
        self._store = Store(hide=host.redactor.hide_known)
        self._printer = PRINTERS[arguments.output_format or "text"](streams)
        self._outcome = Outcome()
        self._scope = scope
        self._interruption: Failure | None = None

    def interrupt(self, exit_code: int) -> None:
        self._interruption = self._interruption or cancelled(exit_code)
        self._scope.cancel()

    async def exit_code(self, folder: Path) -> int:
        """Never raises: every failure is printed, in the format asked for."""
        failure = None
        try:
            with self._scope:
                if await self._manage(folder):
                    return self._checked(0)
                await self._answer(folder)
        except Exception as error:
            failure = failure_of(error)
        if failure := self._interruption or failure:
            self._outcome.failure = failure
            self._streams.tell(self._host.redactor.hide_known(failure.message))
        self._printer.end(self._outcome)
        return self._checked(self._outcome.failure.exit_code if self._outcome.failure else 0)

    def _checked(self, exit_code: int) -> int:
        """A reader that has had enough, such as `head`, is no failure. A full disk is."""
        fault = self._streams.fault
        if fault is None or isinstance(fault, BrokenPipeError):
            return exit_code
        self._streams.tell(f"The output could not be written: {fault.strerror}.")
        return exit_code or Exit.FAILED

    async def _manage(self, folder: Path) -> bool:
        """Whether the flags asked for something other than a prompt."""
        flags = self._arguments
        if flags.list_models:
            lines = await self._model_lines(configuration_for(folder, self._host.options))
        elif flags.list_sessions:
            listings = stored.numbered(self._store, folder).items()
            lines = [f"  {number}. {each.title} ({each.when}) [{each.id}]" for number, each in listings]
            lines.insert(0, f"This folder has {len(lines) or 'no'} conversation{'s' * (len(lines) != 1)}.")
        elif flags.delete_session is not None:
            if not (found := stored.find(self._store, folder, flags.delete_session)):
                raise InputError("This folder has no conversation to delete.")
            await self._host.delete(found.id)
            lines = [f"Deleted {found.id}: {found.title}"]
        else:
            return False
        self._streams.write(plain("\n".join(lines)) + "\n")
        return True

    async def _model_lines(self, configuration: Configuration) -> list[str]:
        """Faults in settings are told too, since they may be why a model is missing."""
        learn_keys(configuration, self._host.redactor)
        presets = presets_in(configuration.snapshot.values)
        for problem in (*configuration.problems, *(presets.problems() if presets else ())):
            self._streams.tell(self._host.redactor.hide_known(problem))
        models = await listed_models(configuration)
        width = max(len(key) for key, _, _ in models)
        return [f"{key:<{width}}  {name}: {description}" for key, name, description in models]

    async def _answer(self, root: Path) -> None:
        flags, streams = self._arguments, self._streams
        configuration = configuration_for(root, self._host.options)
        self._printer = PRINTERS[flags.output_format or configuration.settings.output.format](streams)
        self._check(configuration)
        if flags.patch and (os.path.isdir(flags.patch) or not os.path.isdir(flags.patch.parent)):
            raise InputError(f"--patch names {flags.patch}, which is not a file in a folder that exists.")
        prompt, piped = await self._input()
        if flags.worktree is not None:
            root, whereabouts = await enter_worktree(root, flags.worktree)
            streams.tell(whereabouts)
            self._check(configuration_for(root, self._host.options))  # it has its own copy of the project's settings
        for name in flags.include_directories:
            if not os.path.isdir(root / os.path.expanduser(name)):
                streams.tell(f"--include-directories names {name}, which is not a folder.")
        if flags.raw_output and not flags.accept_raw_output_risk:
            streams.tell(_RAW_WARNING)
        console = Console(streams, self._printer, self._outcome, raw=flags.raw_output or flags.accept_raw_output_risk)
        resume = await self._to_resume(root, configuration)
        async with self._host.open(SessionRequest(root, console, resume=resume, new_id=flags.session_id)) as session:
            await console.answer(session, prompt, piped)
            if flags.patch:
                await _write_patch(session.agent.view.workspace, flags.patch)

    def _check(self, configuration: Configuration) -> None:
        """In an editor the user sees these and can act. A script would run on regardless."""
        if configuration.broken:
            raise ConfigError(" ".join(configuration.broken))
        if reason := barred_modes(configuration, self._arguments.sandbox).get(self._arguments.approval_mode):
            raise ConfigError(reason)

    async def _input(self) -> tuple[str, str]:
        typed = self._arguments.prompt or ""
        prompt = os.fsencode(typed).decode(errors="replace") if typed.strip() else ""
        piped: str | None = ""
        if self._stdin is not None:
            piped = await read_piped(self._stdin, FIRST_BYTE_SECONDS if prompt else None)
        if piped is None:
            self._streams.tell(
                f"Nothing came on stdin within {FIRST_BYTE_SECONDS:g} s, so it is not read. "
                "Redirect it from a file if its source is slow, or close it to skip the wait."
            )
        piped = piped if piped and piped.strip() else ""
        if not prompt and not piped:
            raise InputError("The prompt is empty. Give one with -p, or pipe it in.")
        return prompt, piped

    async def _to_resume(self, root: Path, configuration: Configuration) -> str | None:
        flags = self._arguments
        if flags.session_file:
            learn_keys(configuration, self._host.redactor)
            return await anyio.to_thread.run_sync(stored.adopt, self._store, root, flags.session_file)
        if flags.resume is None:
            return None
        found = await anyio.to_thread.run_sync(stored.to_resume, self._store, root, flags.resume)
        if not found:
            self._streams.tell("This folder has no conversation yet, so a new one starts.")
        return found.id if found else None


async def _write_patch(workspace: Workspace, file: Path) -> None:
    from acp_server.workspace.draft.exporting import draft_as_patch

    try:
        await anyio.Path(file).write_bytes((await draft_as_patch(workspace)).encode())
    except (OSError, FileError) as error:
        raise ExplainedError(f"The patch was not written: {error}. The draft is kept with the conversation.") from error
