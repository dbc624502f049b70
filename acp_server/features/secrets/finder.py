"""Makes known secrets of the values in the project's and the user's secret files, and keeps up as they change."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import anyio
import anyio.to_thread

from acp_server.agent.agent import Agent
from acp_server.agent.plugin import Call, Plugin
from acp_server.agent.tool import Result
from acp_server.base.display import Kind
from acp_server.base.markdown import code
from acp_server.base.redaction import Redactor
from acp_server.base.told import Told
from acp_server.config.files import ConfigError, read_text
from acp_server.config.paths import checkout_around
from acp_server.config.secret_files import Secrecy, is_sample, may_hold_secrets
from acp_server.policy.tool_names import READ_FILE
from acp_server.workspace import disk
from acp_server.workspace.ignoring import misread_files
from acp_server.workspace.tree_scan import TreeScan
from acp_server.workspace.workspace import Workspace

MAX_FOLDERS_SEARCHED = 1_000
MAX_SECRET_FILES = 300
MAX_SECRET_FILE_BYTES = 1_000_000
MAX_VALUES_OF_A_FILE = 200


class SecretFinder(Plugin):
    def __init__(self, workspace: Workspace, redactor: Redactor) -> None:
        self._workspace, self._redactor = workspace, redactor
        self._scan, self._checkout_scan = _new_scan(), _new_scan()
        self._files: list[Path] = []
        self._read_at: dict[Path, int | None] = {}
        self._told = Told()
        self._lock = anyio.Lock(fast_acquire=True)

    async def before_prompt(self, agent: Agent) -> None:
        await self._learn(search=True)
        workspace = self._workspace
        misread = {path for root in workspace.roots() for path in misread_files(root, workspace.ignoring)}
        for name in self._told.new_among(map(workspace.display, sorted(misread))):
            agent.notice(
                f"{code(name)} is not UTF-8, so each byte that cannot be read matches any "
                "character, and more may be hidden than you meant. Save it as UTF-8."
            )

    async def before_call(self, agent: Agent, call: Call) -> None:
        if call.tool.kind is Kind.EXECUTE:  # long output is saved while the command runs
            await self._learn(search=False)

    async def after_call(self, agent: Agent, call: Call, result: Result) -> Result:
        if "PRIVATE KEY" in result.text:  # a key can be saved under any name
            from acp_server.features.secrets.values import private_key_lines

            self._redactor.learn_from_files(private_key_lines(result.text)[:MAX_VALUES_OF_A_FILE])
        if call.tool.kind is Kind.EXECUTE:
            await self._learn(search=True)
        elif call.tool.kind is Kind.EDIT or call.tool.name == READ_FILE:  # an edit's card is stored whole
            paths = [path for path in call.invocation.paths if may_hold_secrets(path.name)]
            files = await self._workspace.reader.snapshots(paths)
            await self._learn_texts({path: file.text or "" for path, file in files.items()})
        return result

    async def _learn(self, *, search: bool) -> None:
        async with self._lock:
            texts = await anyio.to_thread.run_sync(lambda: dict(self._changed_files(search)))
            await self._learn_texts(texts)
        unsaved = await self._workspace.unsaved.find(only=lambda path: may_hold_secrets(path.name))
        await self._learn_texts(unsaved.texts)

    async def _learn_texts(self, texts: Mapping[Path, str]) -> None:
        if texts:
            for values, passwords in await anyio.to_thread.run_sync(lambda: list(self._values(texts))):
                self._redactor.learn_from_files(values)
                self._redactor.learn_labelled(passwords)

    def _changed_files(self, search: bool) -> Iterator[tuple[Path, str]]:
        if search:
            roots = list(self._workspace.roots())
            in_project = self._scan.found(roots)[:MAX_SECRET_FILES]
            if checkout := checkout_around(self._workspace.root):  # programs look upwards for a `.env`
                in_project += self._checkout_scan.found([checkout])[:MAX_SECRET_FILES]
                roots.append(checkout)
            of_git = [root / ".git" / "config" for root in roots]  # `git remote -v` prints its tokens
            self._files = [*in_project, *of_git, *self._workspace.secret_files.in_the_home_folder()]
        for path in self._files:
            if (changed := disk.changed_ns(path)) != self._read_at.get(path):
                self._read_at[path] = changed
                yield path, _text_of(path)

    def _values(self, texts: Mapping[Path, str]) -> Iterator[tuple[list[str], list[tuple[str, str]]]]:
        """Each file's secret values and labelled passwords."""
        from acp_server.features.secrets.values import labelled_passwords, secret_values

        for path, text in texts.items():
            if secrecy := self._workspace.secret_files.secrecy(path, text):
                # What was copied from `.env.example` is in the repository for anyone to read.
                samples = [
                    _text_of(each) for each in self._files if each.parent == path.parent and is_sample(each.name)
                ]
                start = text[:MAX_SECRET_FILE_BYTES]
                values = secret_values(start, secrecy).difference(*(secret_values(s, Secrecy.VALUES) for s in samples))
                passwords = labelled_passwords(start).difference(*map(labelled_passwords, samples))
                yield sorted(values)[:MAX_VALUES_OF_A_FILE], sorted(passwords)[:MAX_VALUES_OF_A_FILE]


def _new_scan() -> TreeScan:
    return TreeScan(lambda entry: may_hold_secrets(entry.name) and entry.is_file(), MAX_FOLDERS_SEARCHED)


def _text_of(path: Path) -> str:
    try:
        return read_text(path, limit=MAX_SECRET_FILE_BYTES) or ""
    except ConfigError:
        return ""
