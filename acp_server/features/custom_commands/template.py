"""A command's prompt, split into text, `!{shell}` and `@{file}`. Pure.

It is split before any argument, file or output is put in, so none of those can add a block.
"""

import re
import sys

from acp_server.base.values import value_type
from acp_server.features.custom_commands.quoting import UnquotableError, with_arguments

MAX_BLOCKS = 100
MAX_BLOCK_CHARACTERS = 16_000
_OPENING = re.compile(r"[!@]\{(?!\{args\}\})")
_BRACE = re.compile(r"[{}]")


class TemplateError(Exception):
    pass


@value_type
class ShellBlock:
    line: str

    def given(self, arguments: str) -> str:
        return with_arguments(self.line, arguments, powershell=sys.platform == "win32")


@value_type
class FileBlock:
    name: str


Segment = str | ShellBlock | FileBlock


def parse_template(prompt: str) -> list[Segment]:
    segments: list[Segment] = []
    position = 0
    while opening := _OPENING.search(prompt, position):
        if len(segments) == 2 * MAX_BLOCKS:
            raise TemplateError(f"the prompt is over the limit of {MAX_BLOCKS} blocks")
        end = _end_of_block(prompt, opening)
        segments += [prompt[position : opening.start()], _block(prompt[opening.start() : end])]
        position = end
    return [*segments, prompt[position:]]


def _end_of_block(prompt: str, opening: re.Match[str]) -> int:
    depth = 1
    for brace in _BRACE.finditer(prompt, opening.end(), opening.end() + MAX_BLOCK_CHARACTERS):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return brace.end()
    line = prompt.count("\n", 0, opening.start()) + 1
    raise TemplateError(
        f"the `{opening[0]}` on line {line} of the prompt has no closing brace within {MAX_BLOCK_CHARACTERS:,} "
        "characters. Braces in a block must balance"
    )


def _block(written: str) -> Segment:
    inside = written[2:-1].strip()
    if not inside:
        return written
    if written.startswith("@"):
        return FileBlock(inside)
    block = ShellBlock(inside)
    try:
        block.given("x")
    except UnquotableError as error:
        raise TemplateError(str(error)) from None
    return block
