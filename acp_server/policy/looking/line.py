"""Going through a line: the folders that each command may run in, and the files that its words name."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from acp_server.config.paths import real_path
from acp_server.policy.looking.git import check_git
from acp_server.policy.looking.scope import ExposureError, LookScope, ObstacleError
from acp_server.policy.looking.searches import check_search
from acp_server.policy.shell.analysis import Analysis, LinePart, Word
from acp_server.policy.shell.looks import Look, look_of
from acp_server.policy.verdicts import Exposure
from acp_server.workspace.errors import FileError

MAX_FOLDERS = 16  # that one command may run in
#: These can move the shell, and only `cd` is followed.
_MAY_MOVE = {"cd", "pushd", "popd", "source", ".", "eval", "builtin", "command", "time"}
_NOT_FILES = ("-", "/dev/null")


def survey(line: str, analysis: Analysis, start: Path, scope: LookScope) -> dict[LinePart, str]:
    """The commands that only look, each with the reason why it must ask all the same, or with nothing."""
    looks = [(command, look_of(command)) for command in analysis.commands]
    moves = [look for command, look in looks if _MAY_MOVE.intersection(command.words[:1])]
    if analysis.doubt or None in moves or (analysis.loops and moves):
        return {}
    if "<<" in line and re.search(r"\$(?!\(cat <<')", line):  # a here-document can show a variable
        return {}
    obstacles: dict[LinePart, str] = {}
    # A `cd` may fail, be skipped or be in a subshell, so each adds a folder. One that leads the line is sure to hold.
    folders, leads = [start], bool(re.match(r"\s*cd [^|&;\n]+(&&|;|\n)", line)) and not analysis.detaches
    lost = ""
    for index, (command, look) in enumerate(looks):
        if look is None:
            continue
        try:
            if lost:
                raise ExposureError(lost) if isinstance(lost, Exposure) else ObstacleError(lost)
            for folder in folders:
                _check(command, look, folder, scope)
            if look.name == "cd":
                folders = _after_cd(look, folders, is_sure=leads and index == 0)
            obstacles.setdefault(command, "")
        except (ObstacleError, FileError) as error:
            obstacles[command] = Exposure(error) if isinstance(error, ExposureError) else str(error)
            lost = obstacles[command] if look.name == "cd" else lost
    return obstacles


def _after_cd(look: Look, folders: Sequence[Path], *, is_sure: bool) -> list[Path]:
    unclear = ObstacleError("It is not clear which folder it runs in.")
    if not look.paths or look.paths[0].value == "-" or os.environ.get("CDPATH"):
        raise unclear
    targets = [path for folder in folders for path in _named(look.paths[0], folder)]
    # The shell takes `..` off the name, and not off the place that a link leads to.
    if any(real_path(path) != real_path(Path(os.path.normpath(path))) for path in targets):
        raise unclear
    entered = [Path(os.path.normpath(path)) for path in targets]
    if is_sure and len(entered) == 1 and os.path.isdir(entered[0]) and os.access(entered[0], os.X_OK):
        return entered
    if len(after := list(dict.fromkeys([*folders, *entered]))) > MAX_FOLDERS:
        raise unclear
    return after


def _check(command: LinePart, look: Look, folder: Path, scope: LookScope) -> None:
    scope.program(command.words[0], folder)
    check = scope.check_contents if look.program.operands == "contents" else scope.check_name
    for word in (*command.inputs, *look.arguments.values(*look.program.files)):
        for path in _named(word, folder):
            scope.check_contents(path)
    # Wherever a pattern stands, what it matches may end up among the operands.
    matches = {word: list(_matches(word, folder, scope)) for word in command.arguments if word.is_glob}
    for paths in matches.values():
        for path in paths:
            check(path)
    if command.words[0] == "git":
        check_git(look, folder, scope, [path for paths in matches.values() for path in paths])
        return
    late = look.arguments.late if look.program.operands != "text" and look.program.grammar == "getopt" else ()
    operands = [path for word in look.paths for path in _named(word, folder)]
    for path in (*operands, *(path for word in late for path in _named(word, folder))):
        check(path)
    if look.is_deep:
        matched = [path for paths in matches.values() for path in paths]
        check_search(look, folder, [*operands, *matched, *([] if look.paths else [folder])], scope)


def _named(word: Word, folder: Path) -> list[Path]:
    if word.value in _NOT_FILES:
        return []
    if not word.value.startswith("~"):
        return [folder / word.value]
    if not re.match("~(/|$)", word.value):
        raise ObstacleError(f"It is not clear where {word.value} is.")
    # In quotes, it is a name like any other.
    return [Path(os.path.expanduser(word.value)), *([folder / word.value] if os.path.lexists(folder / "~") else [])]


def _matches(word: Word, folder: Path, scope: LookScope) -> Iterator[Path]:
    """At least what the shell would match, whatever its version, its locale and the quotes in the word."""
    if re.search(r"(^|/)\.[.*?]*[*?]", word.value) or word.value.startswith("~"):  # the first can match `..`
        raise ObstacleError(f"It is not clear what {word.value} matches.")
    scope.check_name(folder / re.split(r"[^/]*[*?]", word.value)[0])
    pattern = re.sub(r"[*?]+", "*", word.value.replace("[", "[[]"))
    for name in glob.iglob(pattern, root_dir=folder):
        scope.count_file()
        if name.startswith("-"):
            raise ObstacleError(f"{word.value} matches {name}, which would be taken for an option.")
        yield folder / name
