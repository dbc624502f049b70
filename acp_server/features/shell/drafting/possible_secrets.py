"""The files of a draft whose names say that they may hold secrets. A search of the project does not find them."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from acp_server.config.files import ConfigError, read_text
from acp_server.config.secret_files import may_hold_secrets
from acp_server.features.shell.drafting.stage import Stage
from acp_server.features.shell.sandboxing.hiding import secret_scan
from acp_server.workspace.draft.draft import Draft
from acp_server.workspace.draft.rebasing import saved_of


async def drafted(draft: Draft) -> dict[Path, str]:
    """Each with its text."""
    named = [path for path in draft.paths if may_hold_secrets(path.name)]
    files = await draft.files(named) if named else {}
    return {path: file.now.text or "" for path, file in files.items() if file.now and not saved_of(file.now).kind}


class InOutput:
    """Those that commands have written and git ignores, as `.env` mostly is."""

    def __init__(self) -> None:
        self._scan = secret_scan()

    def found(self, stage: Stage, roots: Sequence[Path]) -> Iterator[tuple[Path, str]]:
        """Each by its path in the project, with its text. Blocks."""
        folders = {folder: root for root in roots for folder in stage.output_folders(root)}
        for path in self._scan.found(folders):
            folder = next(filter(path.is_relative_to, folders))
            root, name = folders[folder], path.relative_to(folder)
            if stage.output_at(root, name.as_posix()) == path and not path.is_symlink():
                yield root / name, _text_of(path)


def _text_of(path: Path) -> str:
    try:
        return read_text(path) or ""
    except ConfigError:
        return ""
