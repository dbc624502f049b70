"""Telling the model when the sandbox may be why a command did not do what it does in a terminal. Looks at the disk."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, partial
from pathlib import Path

from acp_server.config import paths
from acp_server.features.shell.command import ShellCommand
from acp_server.features.shell.sandboxing.defaults import real_paths
from acp_server.features.shell.unsaved.commit_guard import REFUSAL
from sandbox import Confinement
from sandbox.mounts import Access, access_to, rules

_Rules = Callable[[], Mapping[Path, Access]]

MAX_PATHS_NAMED = 8
_READ_ONLY = r"(?i)read-only file system|\bEROFS\b|os error 30"
_BUSY = r"(?i)resource busy|\bEBUSY\b"
# These have many other causes, so they count only when the command failed.
_REFUSED = r"(?i)permission denied|operation not permitted|\bEACCES\b|\bEPERM\b|could not (write|lock) config file"
_NOT_MADE = r"ENOENT.*mkdir"  # as Node reports a read-only folder
_OFFLINE = (
    r"(?i)network is unreachable|(not|unable to) resolve|name resolution|name or service not known|dns error"
    r"|connection refused|(failed to|could ?n.t) connect|no such host|UnknownHost|nodename nor servname"
    r"|\b(ENETUNREACH|EAI_AGAIN|ENOTFOUND|ECONNREFUSED)\b"
)
_SIGN_IN = (
    r"(?i)publickey|\b(no|missing|locate|find|load|retrieve|valid)\b.{0,30}\bcredentials\b|NoCredentials"
    r"|credentials.{0,20}\b(not found|missing)"
    r"|could not read (username|password)|authentication failed|not logged in|auth login"
    r"|gpg failed|no secret key|kubeconfig|localhost:8080|docker (daemon|api)|docker\.sock|connect to bus|open display"
)
_HALF_DONE = r"unable to (unlink|create file|rmdir)|failed to remove"
_PROCESS_TOOLS = (
    r"(?m)(?:^|[;&|(`{!]|\b(?:if|then|do|while|until|xargs|sudo|env|exec|watch|timeout)\b[^;&|\n]{0,40}? |-c ['\"])"
    r"[ \t]*(?:/[\w/]+/)?(ps|pgrep|pkill|kill|killall|pidof|lsof|fuser|top|ss|netstat)(?![\w.=-])"
)
_AS_ROOT = r"no new privileges|must be owned by uid 0|sudo\.conf is owned|effective uid is not 0"
_USUAL_DEVICES = r"null|zero|full|u?random|tty|ptmx|pts|shm|std(in|out|err)|fd|tcp|udp"
_ASK = "If the task needs it, run the command again with {}, which needs approval."
_IN_A_REPOSITORY = r"\.(git|hg|jj|sl|svn)\b|config file|index\.lock|repository database"
GIT_WAITS = (
    "In a draft the repository is read-only: git can look, as with status, diff, log and show, but cannot stage, "
    "commit, switch, stash or fetch. A commit waits until the user has applied the draft and chosen another mode. "
    "Use plain mv and rm, and `git show HEAD:FILE > FILE` to restore a file."
)
_AGAIN = (
    "Check what it has done so far, then run the very same line again: it will then work on the files on disk, "
    "and unsaved text is saved first where the user allows."
)


def met_an_overlay(notes: Iterable[str]) -> bool:
    """Whether `explain_denials` has promised that the line will run without overlays."""
    return any(note.endswith(_AGAIN) for note in notes)


def explain_denials(
    command: ShellCommand, confinement: Confinement, backend: str, output: str, failed: bool
) -> list[str]:
    """Sentences for the model."""
    from acp_server.policy.shell import only_looks

    allowed = cache(partial(rules, confinement))  # many looks at the disk, so made once at most
    hidden = _hidden_notes(command.line, output, confinement, failed)
    if only_looks(command.line):  # the errors in what it shows are some file's text
        output = ""
    refused = failed and not hidden and bool(re.search(_REFUSED, output))
    notes = [*hidden, *_write_notes(command, allowed, output, refused)]
    # These two refuse a connection in the same words as a file.
    may_be_a_socket = (
        refused and backend in ("landlock", "sandbox-exec") and not _names_a_closed_path(output, command.cwd, allowed)
    )
    if not confinement.network and (re.search(_OFFLINE, output) or may_be_a_socket):
        notes.append(f"The sandbox has the network off. {_ASK.format('additional_permissions.network')}")
    if backend == "landlock" and re.search(_REFUSED, output) and "/tmp/" in output:
        notes.append("This sandbox can keep a command from reading what it has just made in /tmp. Use $TMPDIR.")
    devices = set(re.findall(rf"/dev/(?!(?:{_USUAL_DEVICES})\b)[\w/-]+", f"{command.line}\n{output}"))
    if closed := sorted(name for name in devices if os.path.exists(name) and not _is_open(Path(name), allowed)):
        way = _ASK.format("that path in additional_permissions.fileSystem.write")
        notes.append(f"{', '.join(closed[:MAX_PATHS_NAMED])} exists, but the sandbox keeps devices out. {way}")
    if re.search(_PROCESS_TOOLS, command.line):
        notes.append(
            "In the sandbox, a command may see and signal only its own processes. For a job, use the job tools."
        )
    if failed and (re.search(_AS_ROOT, output) or re.match(r"\s*(sudo|doas|su) ", command.line)):
        notes.append("The sandbox lets nothing gain root's rights. Ask the user to run this.")
    if failed and not notes and not output.isascii() and not _speaks_english():
        notes.append("If this error is about a read-only or forbidden file, the sandbox is the likely cause.")
    return notes


def _write_notes(command: ShellCommand, allowed: _Rules, output: str, refused: bool) -> Iterator[str]:
    busy, blocked = re.search(_BUSY, output), refused or re.search(_READ_ONLY, output)
    if command.overlays and busy:
        yield f"A file with unsaved changes cannot be renamed, replaced or removed while its text is shown. {_AGAIN}"
    if re.search(_HALF_DONE, output) and (blocked or re.search(_REFUSED, output)):
        yield "Git could not write some files, so they may not match HEAD. Check with git status, and tell the user."
    in_git = blocked and re.search(_IN_A_REPOSITORY, output)
    closed = [each for each in command.git.own if not _is_open(each.store, allowed)]
    if command.overlays and (in_git or REFUSAL in output):
        yield f"The repository is read-only while a command sees unsaved text, so that none is committed. {_AGAIN}"
    elif command.draft and in_git:
        yield GIT_WAITS
    elif in_git and closed:
        way = _ASK.format(f"{closed[0].tree} in additional_permissions.fileSystem.write")
        yield (
            "The sandbox keeps the repository read-only, since this command cannot write all of its work tree. "
            f"A line that only runs git can. {way}"
        )
    elif blocked and (config := re.search(r"could not lock config file (/[^:\n]+)", output)):
        way = _ASK.format(f"{Path(config[1]).parent} in additional_permissions.fileSystem.write")
        yield f"Git replaces its config through the folder that holds it, which the sandbox keeps read-only. {way}"
    elif blocked or (busy and not command.overlays) or _names_a_closed_path(output, command.cwd, allowed):
        way = _ASK.format("that path in additional_permissions.fileSystem (its folder, to replace or make a file)")
        yield f"The sandbox probably blocked this. Commands can write only the workspace, /tmp and caches. {way}"


def _names_a_closed_path(output: str, cwd: Path, allowed: _Rules) -> bool:
    rows = (row for row in output.splitlines() if re.search(f"{_REFUSED}|{_NOT_MADE}", row))
    names = {name for row in rows for name in re.findall(r"(?<![\w.])\.{0,2}/[^\s'\":]+", row)}
    places = real_paths(cwd / name for name in sorted(names)[:MAX_PATHS_NAMED])
    return any(access_to(place, allowed()) is Access.READ for place in places)  # a hidden one has its own note


def _hidden_notes(line: str, output: str, confinement: Confinement, failed: bool) -> list[str]:
    home, text = Path.home(), f"{line}\n{output}"
    if not (failed or any(path.name in text for path in confinement.hidden)):
        return []
    shown, ours = real_paths(confinement.readable), real_paths([paths.state_dir(), paths.log_dir()])

    def name_of(path: Path) -> str:
        return str(path.relative_to(home) if home in path.parents else path)

    def is_mentioned(path: Path) -> bool:
        name = name_of(path)
        inside = [name_of(each) for each in shown if path in each.parents]
        rest = re.sub("|".join(map(re.escape, inside)), "", text) if inside else text
        return name in rest and bool(re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w.-])", rest))

    found = list(filter(is_mentioned, confinement.hidden))
    if not found and failed and re.search(_SIGN_IN, output):
        found = [path for path in confinement.hidden if not paths.is_within_any(path, [*ours, paths.gemini_dir()])]
    if not found:
        return []
    names = ", ".join(map(str, found[:MAX_PATHS_NAMED]))
    way = _ASK.format("the path in additional_permissions.fileSystem.read")
    return [f"These exist, but the sandbox hides them, so they look empty, missing or forbidden: {names}. {way}"]


def _is_open(path: Path, allowed: _Rules) -> bool:
    return access_to(paths.real_path(path), allowed()) is Access.WRITE


def _speaks_english() -> bool:
    language = next(filter(None, map(os.environ.get, ("LC_ALL", "LC_MESSAGES", "LANG"))), "C")
    return language.startswith(("C", "POSIX", "en"))
