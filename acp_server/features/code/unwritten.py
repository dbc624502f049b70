"""Errors that may come only of a file's not being on disk. Some servers, ty among them, cannot import such a file."""

import os
import re
from collections.abc import Mapping
from itertools import takewhile
from pathlib import Path

from acp_server.features.code.callers import module_name
from acp_server.features.code.findings import Finding

_RELATIVE_IMPORT = re.compile(r"\s*from\s+\.")
_WILDCARD_IMPORT = re.compile(r"^\s*from\s+(\S+)\s+import\s+\*", re.MULTILINE)


class Unwritten:
    def __init__(self, texts: Mapping[Path, str | None]) -> None:
        """`texts` are of the files that are proposed or drafted, with None for one that is to be gone."""
        self._texts = texts
        self.paths = {path for path, text in texts.items() if text is not None and not os.path.exists(path)}
        folders = {it for path in self.paths for it in takewhile(lambda it: not os.path.exists(it), path.parents)}
        self._names = {*map(module_name, self.paths), *(folder.name for folder in folders)}
        # Other files can import only one that takes another's place, as a package does a module's.
        gone = {_module(path) for path, text in texts.items() if text is None}
        self._successors = {module_name(path) for path in self.paths if _module(path) in gone}
        self._may_hide_any_name = any(
            path in self.paths or _has_any(module, self._names)
            for path, text in texts.items()
            for module in _WILDCARD_IMPORT.findall(text or "")
        )

    def may_explain(self, finding: Finding) -> bool:
        if self._may_hide_any_name:
            return True
        line = "".join((self._texts.get(finding.path) or "").split("\n")[finding.line - 1 : finding.line])
        if finding.path in self.paths and _RELATIVE_IMPORT.match(line):
            return True
        return _has_any(finding.message, self._names if finding.path in self._texts else self._successors)

    def names_a_removed_module(self, finding: Finding) -> bool:
        return _has_any(finding.message, {module_name(path) for path, text in self._texts.items() if text is None})


def _module(path: Path) -> Path:
    return path.with_suffix("") if module_name(path) == path.stem else path.parent


def _has_any(text: str, names: set[str]) -> bool:
    return any(re.search(rf"\b{re.escape(name)}\b", text) for name in names)
