"""Variables and builtins that make a line run something other than what it appears to."""

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise

from acp_server.policy.shell import quoting
from acp_server.policy.shell.analysis import Word, quoted

_STEERING_VARIABLES = re.compile(
    r"""
    # The shell's own. The last row is evaluated as arithmetic, which can run commands.
    PATH | CDPATH | HOME | IFS | ENV | SHELL | SHELLOPTS | BASH\w* | PS[0-4] | PROMPT_COMMAND | POSIXLY_CORRECT
    | GLOBIGNORE | EXECIGNORE | ZDOTDIR | TEXTDOMAIN\w* | RANDOM | SRANDOM | OPTIND | HISTCMD | SECONDS | MAILCHECK
    # Loaders.
    | LD_\w+ | DYLD_\w+ | GCONV_PATH | XDG_CONFIG_\w+
    # Programs that other programs start.
    | \w*PAGER | \w*EDITOR | VISUAL | BROWSER | \w*ASKPASS | LESSOPEN | LESSCLOSE | CC | CXX | RUSTC\w*
    # Code and configuration that common tools load.
    | GIT_(?!AUTHOR_|COMMITTER_|TERMINAL_PROMPT)\w+ | NODE_OPTIONS | NODE_PATH | (?i:npm_config_\w+)
    | PYTHON(?:PATH|HOME|STARTUP|USERBASE|WARNINGS|BREAKPOINT) | PYTEST_(?:ADDOPTS|PLUGINS) | PERL5?(?:OPT|LIB|DB)
    | RUBY(?:OPT|LIB) | \w*JAVA_\w*OPTIONS | CLASSPATH | MAKEFLAGS | MAKEFILES | GOFLAGS | CARGO_\w+_(?:RUNNER|WRAPPER)
    | RIPGREP_CONFIG_PATH | TAR_OPTIONS
    """,
    re.VERBOSE,
)
#: These only turn off splitting (`IFS= read -r`), an editor or a pager.
_SWITCHING_OFF = re.compile(r"IFS=|(GIT_(SEQUENCE_)?)?EDITOR=(true|:)|(GIT_)?PAGER=cat")
_RESERVED = {"!", "{", "}", "]]", "if", "then", "elif", "else", "fi", "while", "until", "for", "in", "do", "done"}
_RESERVED |= {"case", "esac", "select", "function", "coproc"}
_EVALUATING = {"alias", "bind", "compgen", "complete", "enable", "fc", "getopts", "hash", "history", "jobs", "let"}
_EVALUATING |= {"mapfile", "readarray", "shopt", "trap"}
#: Builtins whose arguments name variables, with the options that leave it at that.
_NAMING = {"export": "-p", "readonly": "-p", "declare": "-[prx]+", "typeset": "-[prx]+", "local": "-[rx]+"}
_NAMING |= {"unset": "-[fv]", "read": "-r"}
_ARITHMETIC_TESTS = {"-eq", "-ne", "-lt", "-le", "-gt", "-ge"}
_COUNTING_FORMAT = re.compile(r"%[-+ #'*.0-9hjlLtz]*n")  # `printf %n NAME` sets a variable
_PLAIN_SET_OPTIONS = re.compile(r"[-+][euxvfo]+|--|pipefail|errexit|nounset|xtrace")


def of_variable(name: str) -> str | None:
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        return f"{quoted(name)} is not a plain variable name"
    return f"it sets {name}, which changes what runs" if _STEERING_VARIABLES.fullmatch(name) else None


def of_assignment(assignment: str) -> str | None:
    if _SWITCHING_OFF.fullmatch(assignment):
        return None
    return of_variable(assignment.partition("=")[0].removesuffix("+"))


def of_arithmetic(operands: Collection[str], settings: Iterable[str]) -> str | None:
    """A value such as `a[$(cmd)]` runs a command, so the line may give these variables nothing but numbers."""
    for setting in settings if operands else ():
        name, equals, value = setting.partition("=")
        if name.removesuffix("+") in operands and not (equals and quoting.NUMBER.fullmatch(value)):
            return f"arithmetic can run the value of {quoted(name)} as code"
    return None


def of_command(words: Sequence[Word]) -> str | None:
    name, arguments = words[0].value, words[1:]
    if words[0].computed:
        return f"the name {quoted(name)} is computed at run time"
    # To bash, `a[` opens a subscript, which runs on past blanks and operators.
    if name in _RESERVED or re.match(r"\w+\[", name):
        return f"{quoted(name)} is syntax that is not analysed"
    if name in _NAMING:
        options = re.compile(_NAMING[name])
        names = (word for word in arguments if not options.fullmatch(word.value))
        return next(filter(None, (_of_declared(name, word) for word in names)), None)
    return f"{name} can run its arguments as code, or change what runs" if _evaluates(name, arguments) else None


def _of_declared(builtin: str, word: Word) -> str | None:
    # Given to an array, a value such as "($(cmd))" is expanded a second time.
    if builtin != "export" and (word.computed or "=(" in word.value):
        return f"{builtin} can run its arguments as code, or change what runs"
    return of_assignment(word.value)


def _evaluates(name: str, arguments: Sequence[Word]) -> bool:
    """Wherever bash takes a variable's name, as after `-v`, `a[$(cmd)]` runs a command even from within quotes."""
    match name:
        case "printf":
            assigns = any(_COUNTING_FORMAT.search(word.value.replace("%%", "")) for word in arguments[:2])
            return assigns or any(word.value.startswith(("-v", "$", "`")) or word.splits for word in arguments[:1])
        case "wait":
            return any(word.value.startswith("-") or (word.computed and word.value != "$!") for word in arguments)
        case "set":
            return not all(_PLAIN_SET_OPTIONS.fullmatch(word.value) for word in arguments)
        case "test" | "[":
            return any(word.splits for word in arguments) or any(
                (left.computed or left.value == "-v") and (right.computed or "[" in right.value)
                for left, right in pairwise(arguments)
            )
        case "[[":
            return any(word.value == "-v" or word.value in _ARITHMETIC_TESTS for word in arguments)
    return name in _EVALUATING
