"""The results of analysing a line, and the words that they are made from."""

from dataclasses import dataclass, field

from acp_server.base.values import value_type

MAX_PIECES = 10_000
_MAX_QUOTED_CHARACTERS = 40


@value_type
class Word:
    value: str
    #: Its value is only known at run time.
    computed: bool = False
    #: It may become several words.
    splits: bool = False
    #: All that is computed about it is which files its `*` and `?` match.
    is_glob: bool = False


@value_type
class LinePart:
    #: As written, with its assignments and without its redirections.
    text: str
    #: The name and arguments, unquoted; expansions stay as written. Empty for a bare assignment or redirection.
    words: tuple[str, ...]
    #: Those before the name, each as `NAME=value`, unquoted.
    assignments: tuple[str, ...] = ()
    #: Reads or writes a file by redirection. `2>&1`, `/dev/null` and here-documents don't count.
    redirects: bool = False
    #: The plain forms of this command and of those it starts, for deny rules only: `sudo /bin/rm x` gives `rm x`.
    disguises: tuple[str, ...] = ()
    #: The words after the name, with what is known of each. Empty for a command that was only guessed at.
    arguments: tuple[Word, ...] = ()
    #: The files that it reads by redirection.
    inputs: tuple[Word, ...] = ()
    #: Writes a file by redirection.
    writes: bool = False


@value_type
class Analysis:
    commands: tuple[LinePart, ...] = ()
    #: Has a command substitution or a process substitution.
    substitutes: bool = False
    #: Why `commands` may not be all that runs, as a clause: "it sets PATH, which changes what runs".
    doubt: str | None = None
    #: A limit was reached, so some of the line was not even searched for commands.
    abandoned: bool = False
    #: Has a loop, so its commands may not run in the order written.
    loops: bool = False
    #: Has an `&`.
    detaches: bool = False


class LimitError(Exception):
    """The line is past a limit. The message is a clause, like a doubt."""


class Budget:
    """Bounds the work on one line, with all the scripts within it."""

    def __init__(self) -> None:
        self._left = MAX_PIECES

    def spend(self, pieces: int) -> None:
        self._left -= pieces
        if self._left < 0:
            raise LimitError(f"it has more than {MAX_PIECES:,} pieces of syntax")


@dataclass
class SimpleCommand:
    """A command while it is being read. A redirection, and the words after one, are met later than its name."""

    written: list[str] = field(default_factory=list)
    assignments: list[str] = field(default_factory=list)
    words: list[Word] = field(default_factory=list)
    inputs: list[Word] = field(default_factory=list)
    writes: bool = False


def quoted(text: str) -> str:
    """A short piece of the line, on one line, for a doubt to point at."""
    return repr(text if len(text) <= _MAX_QUOTED_CHARACTERS else text[:_MAX_QUOTED_CHARACTERS] + "…")
