"""`@path` in a context file: finding those that are not inside code. Pure."""

import re
from collections.abc import Sequence

from acp_server.base.values import value_type

_IMPORT = re.compile(r"(?<!\S)@((?:\\ |[^\s`]){1,1000})")
_CODE_SPAN = re.compile(r"(?<![`\\])(`++)(?:[^`]++|(?!\1(?!`))`++)*+\1(?!`)")


@value_type
class Import:
    name: str
    start: int
    end: int

    @property
    def is_explicit(self) -> bool:
        """Anything else after an `@` may be a person, a package or a decorator."""
        return self.name.startswith(("./", "../", "/", "~/")) or self.name.lower().endswith(".md")


def imports_in(text: str) -> list[Import]:
    written = ((found.start(), found[1].rstrip(".,;:!?)")) for found in _IMPORT.finditer(text))
    return [
        Import(name.replace("\\ ", " ").replace("\\", "/"), start, start + 1 + len(name))
        for start, name in written
        if name and "://" not in name and "\0" not in name
    ]


def outside_code(text: str, imports: Sequence[Import]) -> list[Import]:
    if not imports or not re.search(r"`|~~~|    |\t|<!--", text):
        return list(imports)
    from markdown_it import MarkdownIt

    starts = [0, *(found.end() for found in re.finditer(r"\r\n?|\n", text)), len(text)]  # as Markdown counts lines
    code = bytearray(len(text))
    for token in MarkdownIt().disable("inline").parse(text):
        if token.map:
            first, last = (starts[line] for line in token.map)
            if token.type in ("fence", "code_block") or token.content.lstrip().startswith("<!--"):
                spans = [(first, last)]
            else:
                spans = [span.span() for span in _CODE_SPAN.finditer(text, first, last)] if token.content else []
            for start, end in spans:
                code[start:end] = b"\1" * (end - start)
    return [each for each in imports if not code[each.start]]
