"""Commands that only look: they change no file and run no other code. Pure.

Where they look is judged elsewhere. Git counts as looking although it may refresh its index, and although its
configuration can name programs.
"""

import re
import sys
from collections.abc import Sequence

from acp_server.base.values import value_type
from acp_server.policy.shell.analysis import LinePart, Word
from acp_server.policy.shell.line import analyse
from acp_server.policy.shell.programs import Arguments, Program, UnknownOptionError, programs, read_arguments

_PLAIN_ASSIGNMENT = re.compile(r"(LANG|LC_[A-Z]+|NO_COLOR|COLUMNS)=[\w.@-]*|(GIT_)?PAGER=cat")

# Seds differ on a delimiter within brackets, so there is none.
_SED_TEXT = r"(?:[^{0}\\\[\n]|\\[^\n]|\[\^?+(?:[^{0}\\\[\]\n]|\[:[a-z]+:\])++\])*+"
_SED_ADDRESS = rf"(?:[0-9]+|\$|/{_SED_TEXT.format('/')}/)"
_SED_SUBSTITUTIONS = "|".join(
    rf"s{d}{_SED_TEXT.format(d)}{d}{_SED_TEXT.format(d)}{d}[gpI0-9]*" for d in ("/", r"\|", "#")
)
_SED_COMMAND = rf" *(?:{_SED_ADDRESS}(?:, *(?:{_SED_ADDRESS}|\+[0-9]+))? *!?)?(?:[pdq=]|{_SED_SUBSTITUTIONS}) *"
_SCRIPTS = {
    "sed": rf"{_SED_COMMAND}(?:;{_SED_COMMAND})*+;?",  # prints, deletes and substitutes: no `w`, `r` or `e`
    "jq": r"(?s)(?!.*(?<![.\w])(?:env|ENV|import|include|modulemeta)\b).*",  # reads no variable and no other file
}


@value_type
class Look:
    name: str  # as in the table: `ls`, `git log`
    program: Program
    arguments: Arguments
    #: The operands that are files, or for git revisions.
    paths: Sequence[Word] = ()
    #: Those of `git -C`.
    folders: Sequence[Word] = ()
    #: Its patterns or scripts.
    scripts: Sequence[Word] = ()

    @property
    def is_deep(self) -> bool:
        return "*" in self.program.deep or self.arguments.has(*self.program.deep)


def only_looks(line: str) -> bool:
    """Whether the whole line changes no file and runs no other code, wherever it reads."""
    analysis = analyse(line, powershell=sys.platform == "win32")
    return bool(analysis.commands) and not analysis.doubt and all(map(command_only_looks, analysis.commands))


def command_only_looks(command: LinePart) -> bool:
    """The same for one command of a line that is not in doubt."""
    if _is_plain(command) and (program := programs().get(command.words[0])) and program.tame:
        return True
    # `*` could match a file that is named like an option.
    return bool(look_of(command)) and not any(word.is_glob and word.value[0] in "*?" for word in command.arguments)


def look_of(command: LinePart) -> Look | None:
    """What the command looks at, if each word is known, and provided that no pattern matches an option's name."""
    if not _is_plain(command) or any(word.computed and not word.is_glob for word in command.arguments):
        return None
    try:
        if command.words[0] == "git":
            return _git_look(command.arguments)
        return None if " " in command.words[0] else _look(command.words[0], command.arguments)
    except UnknownOptionError:
        return None


def _is_plain(command: LinePart) -> bool:
    if not command.words or command.writes or len(command.arguments) != len(command.words) - 1:
        return False
    if any(word.computed or word.value.startswith(("/dev/tcp/", "/dev/udp/")) for word in command.inputs):
        return False  # bash opens a connection for those
    return all(map(_PLAIN_ASSIGNMENT.fullmatch, command.assignments))


def _git_look(words: Sequence[Word]) -> Look | None:
    own = read_arguments(programs()["git"], words, until_operand=True)
    if any(word.computed for word in own.values("-C")):
        return None
    if not own.operands:
        return Look("git", programs()["git"], own) if own.has("--version") else None
    for length in (2, 1):
        name = " ".join(["git", *(word.value for word in own.operands[:length])])
        if name in programs() and len(name.split()) == len(own.operands[:length]) + 1:
            return _look(name, own.operands[length:], own.values("-C"))
    return None


def _look(name: str, words: Sequence[Word], folders: Sequence[Word] = ()) -> Look | None:
    if (program := programs().get(name)) is None:
        return None
    arguments = read_arguments(program, words)
    operands, scripts = arguments.operands, arguments.values(*program.script or ())
    if program.script is not None and not scripts:
        scripts, operands = operands[:1], operands[1:]
    if program.language:
        if any(word.computed or not re.fullmatch(_SCRIPTS[program.language], word.value) for word in scripts):
            return None
        if arguments.late and program.script:  # to BSD's sed, the first operand would be the script
            return None
    has_globs = any(word.is_glob for word in words)
    if program.most is not None and (has_globs or len(operands) + len(arguments.late) > program.most):
        return None
    if not all(re.fullmatch(program.only, word.value, re.DOTALL) for word in operands):
        return None
    if program.needs and (operands or has_globs) and not arguments.has(*program.needs):
        return None
    return Look(name, program, arguments, () if program.operands == "text" else operands, folders, scripts)
