"""Programs whose job is to start another command, and where in their arguments that command is."""

import re
from collections.abc import Iterator, Sequence

from acp_server.base.values import value_type
from acp_server.policy.shell.analysis import Word


@value_type
class Script:
    """Text that a shell will parse."""

    text: Word


@value_type
class WrappedCommand:
    words: Sequence[Word]
    #: What came before it: options, their values and assignments.
    skipped: Sequence[Word] = ()


@value_type
class _Syntax:
    #: The short options, and then the long ones, that take a value.
    letters: str = ""
    names: str = ""
    #: How many operands come before the command.
    operands: int = 0
    #: Words with a `=` before the command set variables.
    assigns: bool = False


_WRAPPERS = {
    ".": _Syntax(),
    "builtin": _Syntax(),
    "busybox": _Syntax(),
    "chroot": _Syntax("", "userspec groups", operands=1),
    "command": _Syntax(),
    "coproc": _Syntax(assigns=True),
    "doas": _Syntax("uC"),
    "env": _Syntax("uCa", "unset chdir argv0", assigns=True),
    "exec": _Syntax("a"),
    "flock": _Syntax("wE", "timeout conflict-exit-code", operands=1),
    "ionice": _Syntax("cn", "class classdata"),
    "nice": _Syntax("n", "adjustment"),
    "nohup": _Syntax(),
    "setsid": _Syntax(),
    "source": _Syntax(),
    "stdbuf": _Syntax("ioe", "input output error"),
    "sudo": _Syntax("CDghpRrtTUu", "close-from chdir group host prompt chroot role type other-user user", assigns=True),
    "taskset": _Syntax(operands=1),
    "time": _Syntax("fo", "format output", assigns=True),
    "timeout": _Syntax("ks", "kill-after signal", operands=1),
    "watch": _Syntax("n", "interval"),
    "xargs": _Syntax("adEILnPs", "arg-file delimiter max-args max-procs max-chars process-slot-var"),
}
_SHELLS = {"sh", "bash", "dash", "ash", "ksh", "zsh", "fish"}
_FIND_ACTIONS = {"-exec", "-execdir", "-ok", "-okdir"}


def program(name: str) -> str:
    return name.rpartition("/")[2]


def started_by(words: Sequence[Word]) -> Iterator[Script | WrappedCommand]:
    name, arguments = program(words[0].value), words[1:]
    values = [word.value for word in arguments]
    if name in ("eval", "trap"):
        code = arguments[values[:1] == ["--"] :]
        yield _script(code[:1] if name == "trap" else code)
    elif name in ("su", "flock") and "-c" in values:
        yield from _shell_script(arguments[values.index("-c") :])
    elif name in _SHELLS:
        yield from _shell_script(arguments)
    elif name == "find":
        yield from _find_actions(arguments)
    elif name == "command" and values[:1] in (["-v"], ["-V"]):
        return
    elif name in _WRAPPERS:
        start = _command_start(values, _WRAPPERS[name])
        if name == "env" and (split := _split_string(arguments, start)):
            yield split
        elif name == "watch":
            yield _script(arguments[start:])
        else:
            yield WrappedCommand(arguments[start:], arguments[:start])


def _script(words: Sequence[Word]) -> Script:
    return Script(Word(" ".join(word.value for word in words), any(word.computed for word in words)))


def _command_start(values: Sequence[str], syntax: _Syntax) -> int:
    index, operands = 0, syntax.operands
    while index < len(values):
        value = values[index]
        if value.startswith("--"):
            index += value[2:] in syntax.names.split()
        elif value.startswith("-"):
            # The first letter that takes a value takes the rest of the word, or else the next word.
            valued = next((place for place, letter in enumerate(value) if letter in syntax.letters), None)
            index += valued == len(value) - 1
        elif operands:
            operands -= 1
        elif not (syntax.assigns and "=" in value):
            break
        index += 1
    return index


def _split_string(arguments: Sequence[Word], start: int) -> Script | None:
    """`env -S 'a b'` splits its argument into more arguments."""
    for index, word in enumerate(arguments[:start]):
        if option := re.match(r"-[iv0]*S|--split-string=?", word.value):
            return _script([Word("env"), Word(word.value[option.end() :], word.computed), *arguments[index + 1 :]])
    return None


def _shell_script(arguments: Sequence[Word]) -> Iterator[Script | WrappedCommand]:
    """The first operand is a script's text after `-c`, and otherwise its file."""
    is_text, previous = False, ""
    for index, word in enumerate(arguments):
        if re.fullmatch(r"-[a-zA-Z]*c[a-zA-Z]*", word.value):
            is_text = True
        elif not word.value.startswith(("-", "+")) and not re.fullmatch(r"[-+]\w*[oO]|--rcfile|--init-file", previous):
            yield Script(word) if is_text else WrappedCommand(arguments[index:])
            return
        previous = word.value


def _find_actions(arguments: Sequence[Word]) -> Iterator[WrappedCommand]:
    start = None
    for index, word in enumerate([*arguments, Word(";")]):
        if start is None and word.value in _FIND_ACTIONS:
            start = index + 1
        elif start is not None and word.value in (";", "+"):
            yield WrappedCommand(arguments[start:index])
            start = None
