"""`get_internal_docs`, the tool of `cli_help`, which reads the manual that ships in the package."""

import re
from pathlib import Path, PureWindowsPath

from pydantic import Field

import acp_server
from acp_server.agent.tool import CallContext, Invocation, Params, Result, ToolError, define
from acp_server.base.display import Kind

_HEADING = re.compile(r"^```.*?^```|^#{1,2} ([^\n]+)", re.MULTILINE | re.DOTALL)


def _pages() -> dict[str, Path]:
    """A wheel has them inside the package, and a checkout beside it."""
    package = Path(acp_server.__file__).parent
    folder = package / "docs" if (package / "docs").is_dir() else package.parent / "docs"
    return {page.stem: page for page in sorted(folder.glob("*.md"))}


class _Page(Params):
    path: str = Field("", description="Such as policy.md.")


class _ReadPage(Invocation):
    def __init__(self, params: _Page) -> None:
        self._name = PureWindowsPath(params.path.strip()).stem.lower()  # only ever a key, never opened

    @property
    def title(self) -> str:
        return f"Read the manual on {self._name}" if self._name else "List the manual's pages"

    async def run(self, context: CallContext) -> Result:
        pages = _pages()
        if not self._name:
            return Result("\n".join(map(_outline, pages.values())))
        if self._name not in pages:
            raise ToolError(f"There is no such page. The manual has: {', '.join(p.name for p in pages.values())}.")
        return Result(pages[self._name].read_text(encoding="utf-8"))


def _outline(page: Path) -> str:
    return f"{page.name}: {'; '.join(filter(None, _HEADING.findall(page.read_text(encoding='utf-8'))))}"


GET_INTERNAL_DOCS = define("get_internal_docs", Kind.READ, _Page, lambda params, view: _ReadPage(params))
