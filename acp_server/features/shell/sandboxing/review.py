"""Asking about the settings, hooks and git config that a command changed. Until a yes, none of it takes effect."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import anyio.to_thread

from acp_server.agent.agent import Agent
from acp_server.agent.plugin import Call, Plugin
from acp_server.agent.tool import Result
from acp_server.agent.user import Option, ask
from acp_server.base.display import Block, Diff, Markdown, Verbatim
from acp_server.base.markdown import code
from acp_server.base.terminal_text import visible
from acp_server.config import held
from acp_server.config.configuration import Configuration
from acp_server.config.env_files import parse, user_env_paths
from acp_server.config.files import ConfigError
from acp_server.config.paths import MCP_FILE, is_within_any
from acp_server.features.shell.command_tool import RunCommand
from acp_server.features.shell.git.guard import ConfigChange, Content, FileChange, GitChange
from acp_server.features.shell.sandboxing.defaults import real_paths
from acp_server.features.shell.sandboxing.oversight import Oversight
from acp_server.models.built_in import built_in_providers

MAX_HOOK_CHARACTERS_SHOWN = 20_000
_ACCEPT = Option("accept", "Accept")
_REJECT = Option("reject", "Reject", allows=False)


class ShellReview(Plugin):
    def __init__(self, oversight: Oversight, configuration: Configuration, scratch: Path) -> None:
        self._oversight, self._configuration, self._scratch = oversight, configuration, scratch
        self._declined: set[held.Change] = set()
        self._is_holding = held.holding_test()

    async def before_prompt(self, agent: Agent) -> None:
        """Review what a job, a cancelled command or another session changed."""
        await self.before_step(agent)

    async def before_step(self, agent: Agent) -> None:
        if agent.name is None and (notes := await self._review(agent)):
            agent.remind("\n".join(notes))

    async def after_call(self, agent: Agent, call: Call, result: Result) -> Result:
        return result.with_notes(await self._review(agent)) if isinstance(call.invocation, RunCommand) else result

    async def _review(self, agent: Agent) -> list[str]:
        """What the model should know."""
        notes = []
        if changes := await self._oversight.take_git_changes():
            notes.append(await self._ask_about_git(agent, changes))
        if self._is_holding() and (
            changed := await anyio.to_thread.run_sync(self._waiting, self._oversight.settings())
        ):
            notes.append(await self._ask_about_settings(agent, changed))
        return list(filter(None, notes))

    async def _ask_about_git(self, agent: Agent, changes: Sequence[GitChange]) -> str:
        display = agent.view.workspace.display
        names, shown = (", ".join(_git_name(change, display, mark) for change in changes) for mark in (str, code))
        text = "Your own git would act on this outside the sandbox, so it has been put back until you accept it."
        blocks: list[Block] = [Markdown(f"While a command ran, {shown} changed. {text}")]
        for change in changes:  # an editor may show a diff without its file's name
            caption = [Markdown(_git_name(change, display, code))] if changes[1:] else []
            blocks += [*caption, _git_block(change)]
        if await ask(agent.user, "Accept the changed git hooks and config?", blocks, [_ACCEPT, _REJECT]) == _ACCEPT:
            try:
                await self._oversight.accept(changes)
            except (OSError, ConfigError) as error:
                agent.notice(f"The change could not be made again: {error}")
                return f"The change to {names} was put back, and could not be made again: {error}"
            return f"The user accepted the change to {names}."
        kept = await anyio.to_thread.run_sync(self._keep, changes)
        agent.notice(f"The change to {shown} was not accepted, and is put back.{kept}")
        why = "The user did not accept it" if agent.user.present else "There is nobody to accept it"
        return f"The change to {names} could make git run code outside the sandbox. {why}, so it was put back."

    def _keep(self, changes: Sequence[GitChange]) -> str:
        """A hook may have been the user's own work, saved while the command ran."""
        hooks = {
            change.path.name: change.after.data for change in changes if isinstance(change, FileChange) and change.after
        }
        folder = self._scratch / f"rejected-hooks-{os.urandom(3).hex()}"
        with suppress(OSError):
            for name, data in hooks.items():
                folder.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(data)
        return f" There is a copy in {code(str(folder))}." if folder.exists() else ""

    def _waiting(self, settings: Sequence[Path]) -> list[held.Change]:
        places = [*settings, *real_paths(settings)]
        ours = [
            change for change in held.waiting() if is_within_any(change.path, places) and change not in self._declined
        ]
        if harmless := [change for change in ours if change.path.name == ".env" and not _variables_that_count(change)]:
            with suppress(OSError):
                held.release(harmless)
        return [change for change in ours if change not in harmless]

    async def _ask_about_settings(self, agent: Agent, changes: Sequence[held.Change]) -> str:
        names = ", ".join(agent.view.workspace.display(change.path) for change in changes)
        text = (
            f"While a command ran, {code(names)} changed. That can make the agent run things unasked, "
            "so it goes by the earlier text until you accept the new."
        )
        blocks = [Markdown(text), *(_settings_block(change, self._configuration.env) for change in changes)]
        if await ask(agent.user, "Accept the changed settings?", blocks, [_ACCEPT, _REJECT]) == _ACCEPT:
            try:
                self._configuration.release(changes)
            except ConfigError as error:
                agent.notice(str(error))
            return ""
        self._declined.update(changes)
        agent.notice(f"{code(names)} is changed on disk, but the change does not apply until `/permissions trust`.")
        return (
            f"{names} is changed on disk, but the agent does not act on the change, since the user has not accepted it."
        )


def _variables_that_count(change: held.Change) -> list[str]:
    """The changed names; in an application's `.env`, only those that redirect the agent or load code."""
    files = [parse(change.path, (text or "").replace("\0", "")) for text in (change.before, change.after)]
    # In a project's file these wait for a yes anyway. In the user's own, nothing else would ask.
    is_users = change.path in (*user_env_paths(), *real_paths(user_env_paths()))
    ours = {name for provider in built_in_providers().values() for name in provider.variables if is_users}
    before, after = (
        {name: value for name, value in file.variables.items() if not file.is_plain or name in (*file.steering, *ours)}
        for file in files
    )
    return sorted(name for name in before.keys() | after.keys() if before.get(name) != after.get(name))


def _settings_block(change: held.Change, env: Mapping[str, str]) -> Block:
    if change.path.name == ".env":  # its values would go into the log
        return Verbatim("\n".join(map(visible, _variables_that_count(change))))
    if change.path.name == MCP_FILE:  # and so would its tokens
        from acp_server.config.mcp_file import parse_mcp_file

        file = parse_mcp_file(change.path, change.after or "", env)
        return Verbatim("\n".join(map(visible, [*file.listing(), *file.problems])) or "No servers.")
    return Diff(change.path, change.before, change.after or "")


def _git_name(change: GitChange, display: Callable[[Path], str], mark: Callable[[str], str]) -> str:
    file = mark(display(change.path))
    return f"{mark(change.key)} in {file}" if isinstance(change, ConfigChange) else file


def _git_block(change: GitChange) -> Block:
    if isinstance(change, ConfigChange):
        rows = [
            f"{sign} {change.key} = {value}"
            for sign, values in (("-", change.before), ("+", change.after))
            for value in values
        ]
        return Verbatim(visible("\n".join(rows)), "diff")
    return Diff(change.path, _text(change.before) if change.before else None, _text(change.after))


def _text(content: Content | None) -> str:
    text = content.data.decode(errors="replace") if content else ""
    return text if len(text) <= MAX_HOOK_CHARACTERS_SHOWN else f"{text[:MAX_HOOK_CHARACTERS_SHOWN]}\n(cut short)\n"
