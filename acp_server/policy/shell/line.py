"""Analysing a whole line: its commands, the commands that those start, and the first reason for doubt."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from acp_server.policy.shell import hazards, quoting
from acp_server.policy.shell.analysis import Analysis, Budget, LimitError, LinePart, Word, quoted
from acp_server.policy.shell.powershell import analyse_powershell
from acp_server.policy.shell.wrappers import Script, WrappedCommand, program, started_by

MAX_LINE_CHARACTERS = 100_000
MAX_WRAPPERS = 16
MAX_OPERATORS = 4_000  # the parser's recovery from an error among them takes quadratic time and memory
MAX_DOLLARS_IN_A_ROW = 500  # in a here-document, the parser goes back over the row for each

_WORDS_TO_A_PIECE = 4  # a guess costs less than a parse
_LEADING_KEYWORDS = {"!", "{", "if", "then", "elif", "else", "while", "until", "do"}


@lru_cache(maxsize=4)  # the policy, the sandbox and the checkpoints each ask about the same line
def analyse(line: str, *, powershell: bool = False) -> Analysis:
    if len(line) > MAX_LINE_CHARACTERS:
        return Analysis(doubt=f"it is longer than {MAX_LINE_CHARACTERS:,} characters", abandoned=True)
    if powershell:
        return analyse_powershell(line)
    analyser = _Analyser()
    try:
        commands = analyser.commands(line, depth=0)
    except LimitError as error:
        return Analysis(doubt=str(error), abandoned=True)
    doubts = [*analyser.doubts, hazards.of_arithmetic(analyser.operands, analyser.settings)]
    doubt = next(filter(None, doubts), None)
    return Analysis(tuple(commands), analyser.substitutes, doubt, loops=analyser.loops, detaches=analyser.detaches)


class _Analyser:
    def __init__(self) -> None:
        self.substitutes = self.loops = self.detaches = False
        self.doubts: list[str | None] = []
        self.operands: set[str] = set()  # the variables in arithmetic
        self.settings: list[str] = []  # whatever may set a variable: `name=value`, or a bare `name`
        self._budget = Budget()
        self._characters_left = MAX_LINE_CHARACTERS * 4

    def commands(self, line: str, depth: int) -> list[LinePart]:
        from acp_server.policy.shell.bash import BashLine  # loads tree-sitter

        self._characters_left -= len(line)
        if self._characters_left < 0:
            raise LimitError("it holds too many scripts within scripts")
        if sum(map(line.count, "|()<")) > MAX_OPERATORS:
            raise LimitError(f"it has more than {MAX_OPERATORS:,} of the characters | ( ) and <")
        if "<<" in line and any(row.count("$") > MAX_DOLLARS_IN_A_ROW for row in line.split("\n")):
            raise LimitError(f"it has a here-document, and a row with more than {MAX_DOLLARS_IN_A_ROW} dollar signs")
        if "\0" in line:
            self.doubts.append("it holds a NUL character")
        parsed = BashLine(line, self._budget)
        self.operands |= quoting.arithmetic_operands(line)
        self.settings += parsed.loop_values
        self.substitutes |= parsed.substitutes
        self.loops |= parsed.loops
        self.detaches |= parsed.detaches
        self.doubts += parsed.doubts
        commands = []
        for found in parsed.commands:
            self.doubts += map(hazards.of_assignment, found.assignments)
            words = tuple(word.value for word in found.words)
            self.settings += [*found.assignments, *words[1:]]
            disguises = tuple(dict.fromkeys(self._disguises(found.words, depth)))
            commands.append(
                LinePart(
                    " ".join(found.written),
                    words,
                    tuple(found.assignments),
                    found.writes or bool(found.inputs),
                    disguises,
                    tuple(found.words[1:]),
                    tuple(found.inputs),
                    found.writes,
                )
            )
        for text in dict.fromkeys(parsed.distrusted):
            commands += self._guesses(text, depth)
        return commands

    def _disguises(self, words: Sequence[Word], depth: int) -> Iterator[str]:
        if not words:
            return
        self.doubts.append(hazards.of_command(words))
        name, *arguments = (word.value for word in words)
        yield " ".join([name, *arguments])
        yield " ".join([program(name), *arguments])
        if depth >= MAX_WRAPPERS:
            raise LimitError(f"it wraps a command more than {MAX_WRAPPERS} deep")
        for inner in started_by(words):
            match inner:
                case Script(text):
                    yield from self._script_disguises(text, depth + 1)
                case WrappedCommand(inner_words, skipped):
                    for word in skipped:
                        if "=" in word.value and not word.value.startswith("-"):
                            self.doubts.append(hazards.of_assignment(word.value))
                        if word.splits:
                            self.doubts.append(f"{quoted(word.value)} may hold the name of a command")
                    yield from self._disguises(inner_words, depth + 1)

    def _script_disguises(self, text: Word, depth: int) -> Iterator[str]:
        if text.computed:
            self.doubts.append(f"the script {quoted(text.value)} is computed at run time")
        for command in self.commands(text.value, depth):
            if command.redirects:
                self.doubts.append(f"the script {quoted(text.value)} redirects to a file")
            yield from command.disguises

    def _guesses(self, text: str, depth: int) -> Iterator[LinePart]:
        """What may be commands in text that was not understood, so that a deny rule still refuses them."""
        for piece in dict.fromkeys(re.split(r"[;&|()`\n]", text.replace("\\\n", ""))):
            values = re.sub(r"""['"\\]""", "", piece).split()
            self._budget.spend(len(values) // _WORDS_TO_A_PIECE + 1)
            start = next((index for index, value in enumerate(values) if not _precedes_name(value)), len(values))
            if words := values[start:]:
                disguises = dict.fromkeys(self._disguises([Word(value) for value in words], depth + 1))
                yield LinePart(piece.strip(), tuple(words), disguises=tuple(disguises))


def _precedes_name(value: str) -> bool:
    return value in _LEADING_KEYWORDS or bool(quoting.ASSIGNMENT.match(value))
