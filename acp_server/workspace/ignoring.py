"""The rules of .gitignore, .geminiignore and custom ignore files, for any path, whether or not it is on disk."""

import enum
import functools
import itertools
import os
import re
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from acp_server.base.values import value_type
from acp_server.config.files import ConfigError, read_text
from acp_server.config.paths import checkout_around, real_path
from acp_server.workspace.errors import FileError

VERSION_CONTROL = (".git", ".hg", ".svn", ".jj")
#: Skipped along with what .gitignore names, even where there is no such file.
DEPENDENCIES = ("node_modules",)

_UNREADABLE = "\ufffd"
_ANY = "\uffff"  # in a rule, where a byte could not be read
_TRAILING_SPACE = re.compile(r"(?<!\\) +$")


@value_type
class IgnoreOptions:
    git_ignore: bool = True
    gemini_ignore: bool = True
    custom_files: tuple[str, ...] = ()  # relative to the root; an earlier one wins

    def own_files(self, root: Path) -> list[Path]:
        """The ignore files that keep things from the model. A worktree obeys the user's too, committed or not."""
        names = [*self.custom_files, *([".geminiignore"] if self.gemini_ignore else [])]
        return [folder / name for folder in (checkout_around(root), root) if folder for name in names]


@value_type
class _Run:
    """Neighbouring rules of one sign. The order among them is of no account, so they match as one."""

    ignores: bool
    names: re.Pattern[str]
    paths: re.Pattern[str]


class _Rules:
    """One ignore file."""

    def __init__(self, text: str) -> None:
        lines = [_TRAILING_SPACE.sub("", line) for line in reversed(text.split("\n")) if not line.startswith("#")]
        self._for_folders = _runs(line.removesuffix("/") for line in lines)
        self._for_files = _runs(line for line in lines if not line.endswith("/"))
        #: The `!` rules that name something. One like `!*/` only makes way for the rules after it.
        self.exceptions = [line[1:] for line in lines if line.startswith("!") and line.strip("!*/")]

    def verdict(self, path: str, is_folder: bool) -> bool | None:
        """Whether the last rule that matches ignores the entry. Its parents are not looked at."""
        name = path.rpartition("/")[2]
        for run in self._for_folders if is_folder else self._for_files:
            if run.names.match(name) or run.paths.match(path):
                return run.ignores
        return None


_parse = functools.lru_cache(maxsize=512)(_Rules)


def _runs(lines: Iterable[str]) -> list[_Run]:
    runs = []
    for negated, group in itertools.groupby(filter(None, lines), key=lambda line: line.startswith("!")):
        globs = [line.removeprefix("!") for line in group]
        names = _any_of([glob for glob in globs if "/" not in glob])
        paths = _any_of([glob.removeprefix("/") for glob in globs if "/" in glob])
        runs.append(_Run(not negated, names, paths))
    return runs


def _any_of(globs: Sequence[str]) -> re.Pattern[str]:
    from wcmatch import glob

    regexes, _ = glob.translate(globs, flags=glob.GLOBSTAR | glob.DOTGLOB | glob.FORCEUNIX | glob.CASE, limit=0)
    # One such mark can stand for several bytes, and one byte for a letter and its accent.
    either = re.sub(f"{_ANY}+", lambda run: f"[^/]{{1,{3 * len(run[0])}}}", "|".join(regexes))
    return re.compile(either or "(?!)")


#: Rules, and the number of characters to drop from an absolute path to make it relative to their folder.
_Layer = tuple[_Rules, int]


class _Hidden(enum.Enum):
    NO = enum.auto()
    BY_GIT = enum.auto()
    BY_US = enum.auto()


class Ignores:
    """The rules as they stand for one search, which starts in `folder`. Takes names relative to it, with slashes.

    A folder that the caller names is entered even if git ignores it. Nothing opens one that .geminiignore names.
    What a `!` rule of .geminiignore names is there even if git ignores it.
    """

    def __init__(
        self,
        root: Path,
        folder: Path,
        options: IgnoreOptions,
        locate: Callable[[str], str] = str,
        drafted: Mapping[str, str] | None = None,
    ) -> None:
        """In place of one of git's ignore files, `locate` gives the file to read, and `drafted` its text."""
        self.options, self._locate, self.drafted = options, locate, drafted or {}
        self.repository = _repository(folder) if options.git_ignore else None
        self._top = _prefix(self.repository or (root if folder.is_relative_to(root) else folder))
        self._root = _prefix(root)
        self._start = _prefix(folder)
        self._root_and_folder = root, folder
        self._own = [(rules, len(self._root)) for path in options.own_files(root) if (rules := _own_rules(path))]
        self._git_layers: dict[str, list[_Layer]] = {}
        self._hidden_folders: dict[str, _Hidden] = {}
        #: What the `!` rules name, which a walk that follows git's rules would miss.
        self.exceptions = [glob for rules, _ in self._own for glob in rules.exceptions] if options.git_ignore else []
        self._excepted = _parse("\n".join(self.exceptions)) if self.exceptions else None
        self._ways_in = [self._root + way for glob in self.exceptions if (way := _leading_folders(glob))]

    @property
    def has_own_rules(self) -> bool:
        return bool(self._own)

    @property
    def own_rules(self) -> Hashable:
        """A value that stays equal for as long as `own_files` say the same."""
        return tuple(self._own)

    @functools.cached_property
    def _real_start(self) -> str:
        return _prefix(without_links(*self._root_and_folder))

    def rules_at_start(self) -> object:
        """A value that is equal in two searches only if they judge the entries of `folder` alike."""
        layers = self._layers(self._start) if self.options.git_ignore else None
        return self.options, self._root, self._start, self._real_start, self._own, dict(self.drafted), layers

    def rules_within(self, name: str, above: object, has_git_rules: bool) -> object:
        """The same for a folder that a walk enters, from its parent's value. The name ends in a slash.

        The walk's word on whether the folder has a .git or a .gitignore stands for the rest of the search.
        """
        folder = self._start + name
        if not self.options.git_ignore:
            return above
        if has_git_rules or folder in self._git_layers or folder + ".gitignore" in self.drafted:
            return above, self._layers(folder)
        self._git_layers[folder] = self._layers(folder[: folder.rindex("/", 0, -1) + 1])
        return above

    def hides(self, name: str, is_folder: bool = False) -> bool:
        if self._real_start != self._start and self._hides(self._real_start + name, is_folder):
            return True
        return self._hides(self._start + name, is_folder)

    def hides_all_in(self, name: str) -> bool:
        """Whether a walk can pass a folder by. A rule like `!build/**/*.md` brings files back from a hidden one."""
        return any(
            self._hides(path, True)
            and (not self._is_on_a_way_in(f"{path}/") or self._hidden(path, True) is _Hidden.BY_US)
            for path in {self._start + name, self._real_start + name}
        )

    def _hides(self, path: str, is_folder: bool) -> bool:
        hidden = self._hidden(path, is_folder)
        if hidden is _Hidden.BY_GIT and is_folder:
            return not any(way.startswith(f"{path}/") for way in self._ways_in)
        return hidden is not _Hidden.NO

    def _hidden(self, path: str, is_folder: bool) -> _Hidden:
        parent, slash, name = path.rpartition("/")
        if not slash:
            return _Hidden.NO
        if (above := self._hidden_folders.get(parent)) is None:
            above = self._hidden_folders[parent] = self._hidden(parent, True)
        is_inside = path.startswith(self._root)
        if above is _Hidden.BY_US or (is_inside and _ignored(self._own, path, is_folder)):
            return _Hidden.BY_US
        # As in git, `!*.md` does not reach into an ignored folder. Unlike in git, `!build/*.md` does.
        may_return = self._excepted if is_inside and (above is _Hidden.NO or self._is_on_a_way_in(path)) else None
        if may_return and may_return.verdict(path[len(self._root) :], is_folder):
            return _Hidden.NO
        if above is _Hidden.BY_GIT or not (self.options.git_ignore and path.startswith(self._start)):
            return above
        by_git = (is_folder and name in DEPENDENCIES) or _ignored(self._layers(parent + "/"), path, is_folder)
        return _Hidden.BY_GIT if by_git else _Hidden.NO

    def _is_on_a_way_in(self, path: str) -> bool:
        return any(map(path.startswith, self._ways_in))

    def _layers(self, folder: str) -> list[_Layer]:
        """Git's rules for the entries of a folder, the strongest first."""
        if folder not in self._git_layers:
            is_repository = os.path.exists(folder + ".git")
            names = [".gitignore", ".git/info/exclude"] if is_repository else [".gitignore"]
            layers = [(rules, len(folder)) for name in names if (rules := self._rules_in(folder + name))]
            if folder != self._top and not is_repository:
                layers += self._layers(folder[: folder.rindex("/", 0, -1) + 1])
            self._git_layers[folder] = layers
        return self._git_layers[folder]

    def _rules_in(self, path: str) -> _Rules | None:
        return _parse(self.drafted[path]) if path in self.drafted else _git_rules(self._locate(path))


def _leading_folders(glob: str) -> str:
    """The folders that a rule spells out before its first wildcard, each with its slash."""
    folders = glob.strip("/").split("/")[:-1]
    return "".join(f"{name}/" for name in itertools.takewhile(frozenset("*?[").isdisjoint, folders))


def _ignored(layers: Sequence[_Layer], path: str, is_folder: bool) -> bool:
    for rules, start in layers:
        if (verdict := rules.verdict(path[start:], is_folder)) is not None:
            return verdict
    return False


def without_links(root: Path, path: Path) -> Path:
    """Where the path leads, still spelled from `root` if that is itself reached through a link."""
    real = real_path(path)
    real_root = real if path == root else real_path(root)
    if real_root == root:
        return real
    return root / real.relative_to(real_root) if real.is_relative_to(real_root) else real


def _prefix(folder: Path) -> str:
    return folder.as_posix().rstrip("/") + "/"


def _repository(folder: Path) -> Path | None:
    return next((place for place in (folder, *folder.parents) if os.path.exists(place / ".git")), None)


def _git_rules(path: str) -> _Rules | None:
    try:
        text = read_text(Path(path)) if os.path.exists(path) else None
    except ConfigError:  # git carries on too
        return None
    return _parse(text) if text else None


def _own_rules(path: Path) -> _Rules | None:
    """These files keep things from the model, so one that cannot be read is not taken for an empty one."""
    try:
        text = read_text(path)
    except ConfigError as error:
        raise FileError(f"{error} It says which files are off limits, so ask the user to mend it.") from error
    if text and "\0" in text:
        raise FileError(f"{path} holds NUL bytes, so its rules cannot be read. Ask the user to save it as UTF-8.")
    # Unlike git, Gemini CLI trims each line.
    return _parse("\n".join(_widened(line.lstrip().rstrip("\t")) for line in text.split("\n"))) if text else None


def _widened(rule: str) -> str:
    """What cannot be read matches anything, unless the rule brings files back."""
    if _UNREADABLE not in rule or rule.startswith("!"):
        return rule
    return re.sub(rf"\[[^\]]*{_UNREADABLE}[^\]]*\]|{_UNREADABLE}", _ANY, rule)


def misread_files(root: Path, options: IgnoreOptions) -> list[Path]:
    """The files that keep things from the model, and have a rule that is not UTF-8."""
    found = []
    for path in options.own_files(root):
        with suppress(ConfigError):  # the first search says what is wrong
            rules = (line for line in (read_text(path) or "").split("\n") if not line.lstrip().startswith("#"))
            found += [path] if any(_UNREADABLE in rule for rule in rules) else []
    return found
