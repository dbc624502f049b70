"""Each change of the user's reaches the model once, and no other change is told as theirs.

It keeps accounts of lines by their text, and reads the notices as a model would. It shares no code with the product.
Blank lines and trailing space are left out, since a save can format those. Where it cannot know what is owed, it
counts an excuse, and until the next prompt or read only checks that each line told was at some time the user's.
That follows any of these:

- The agent changed the same lines first, edited the file unread, or got a refusal that quoted the change.
- The user typed in a buffer that was behind a command's change, or in a new file as it was written.
- A write's outcome was not known, a kill hid the agent's change, the user rewound, or the diff was cut.

It accepts a change with no author after a restart or a rewind, and in a file that was first read after a command.
"""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import permutations

from acp_server.conversations.entries import CallFinished, Prompted, Reminded, Replied
from tests.simulation.oracle import FaultError

_SECTION = re.compile(r"^(\w\.\w+): (.*)\n((?:[-+ @\[].*\n)*)", re.MULTILINE)
_BY_THE_USER, _BY_NOBODY_KNOWN = "the user changed it", "by whom is not known"


@dataclass
class Account:
    """Each key is a line's text, after `+` or `-`."""

    is_seen: bool = False
    untold: Counter = field(default_factory=Counter)
    moved: set = field(default_factory=set)  # of which a diff may show either half
    excuse: str = ""

    @property
    def owed(self):
        """A line that came and went again is no news."""
        return self.untold - Counter({_opposite(key): count for key, count in self.untold.items()})


class Hearing:
    def __init__(self, tally):
        self._tally, self._events = tally, []
        self._accounts, self._ever = defaultdict(Account), set()
        self._call, self._is_at_a_prompt = {}, False
        self._may_lack_an_author = False
        self._seen_at_commands = []  # the names of the files seen, as each command began
        self._changes, self._made = set(), []  # the agent's: all, and this step's

    def note(self, event):
        """An entry of the log, or None for a request. It is judged at the step's end, when the changes are known."""
        self._events.append(lambda: self._judge(event))

    def user_changed(self, name, before, after, excuse=""):
        self._events.append(lambda: self._enter(name, before, after, excuse))

    def excuse(self, reason, *names):
        self._events.append(lambda: self._excuse(reason, names or list(self._accounts)))

    def rewound(self):
        """Which files the model still knows is the rewind's business, and it may rightly be told of a change again."""
        self.excuse("a rewind")
        self._may_lack_an_author = True
        self._events.append(lambda: [setattr(each, "is_seen", False) for each in self._accounts.values()])

    def restarted(self):
        self._may_lack_an_author = True

    def command_begins(self):
        """A file that was never read, and is as new as a command, may differ from its buffer by either's doing."""
        self._events.append(
            lambda: self._seen_at_commands.append({name for name, each in self._accounts.items() if each.is_seen})
        )

    def settle(self, changes):
        self._made = [change for change in changes if change not in self._changes]
        self._changes.update(self._made)
        while self._events:
            self._events.pop(0)()
        for change in self._made:
            self._agent_changed(change)

    def _agent_changed(self, change):
        account = self._accounts[change.name]
        touched = {*account.untold, *account.moved}
        if any(_opposite(key) in touched for key in _difference(change.before, change.after)):
            self._excuse("the agent changed the same lines first", [change.name])

    def _enter(self, name, before, after, excuse):
        went, came = set(before or ()) - set(after or ()), set(after or ()) - set(before or ())
        self._ever.update(_difference(went, ()), _difference((), came))
        self._accounts[name].untold += _difference(before, after)
        old, new = (
            [line for line in one or () if line in (other or ())] for one, other in permutations((before, after))
        )
        moved = {
            f"{sign}{one.text.rstrip()}" for one, other in zip(old, new, strict=True) if one != other for sign in "+-"
        }
        self._accounts[name].moved |= moved
        self._ever |= moved
        if excuse:
            self._excuse(excuse, [name])

    def _excuse(self, reason, names):
        for name in names:
            self._accounts[name].excuse = self._accounts[name].excuse or reason

    def _judge(self, event):
        match event:
            case Prompted(parts=parts) if parts:
                self._is_at_a_prompt = True
            case Replied(parts):
                self._call = parts[0].get("functionCall", {})
            case CallFinished():
                for change in self._made:
                    self._agent_changed(change)
                self._finished(event)
            case Reminded(text):
                for name, words, diff in _SECTION.findall(text):
                    self._told(name, words, diff)
            case None if self._is_at_a_prompt:
                self._is_at_a_prompt = False
                self._check_nothing_is_owed()

    def _finished(self, result):
        tool, arguments = self._call.get("name"), self._call.get("args", {})
        name = arguments.get("file_path")
        if tool == "move_file" and result.text.startswith("Moved"):
            self._accounts[arguments["destination"]] = self._accounts.pop(arguments["source"], Account())
        elif result.failed and "are now:" in result.text:
            self._excuse("a refusal quoted it", [name])
        elif name and re.search(
            "holds the old text|not be read back|could not write|[Cc]ancel|was stopped", result.text
        ):
            self._excuse("a write's outcome was not known", [name])
        elif result.failed and "was deleted since" in result.text:
            self._accounts[name] = Account()
        elif result.failed or not name:
            return
        elif tool in ("read_file", "delete_file") or result.text.startswith("Created"):
            self._accounts[name] = self._afresh(name, result, is_seen=tool != "delete_file")
        elif not self._accounts[name].is_seen:
            self._accounts[name].is_seen = True
            self._excuse("it was edited unread", [name])

    def _afresh(self, name, result, *, is_seen):
        is_typed_in = "or by typing" in result.text
        return Account(
            is_seen, self._accounts[name].untold if is_typed_in else Counter(), excuse="a new file" * is_typed_in
        )

    def _told(self, name, words, diff):
        account = self._accounts[name]
        lines = [line.rstrip() for line in diff.splitlines() if line[0] in "+-" and line[1:].strip()]
        told = Account(untold=Counter(lines)).owed
        if words.startswith("deleted"):
            self._accounts[name] = Account()
        elif _BY_THE_USER in words:
            if "more lines removed]" in diff or "[For the rest" in diff:
                self._excuse("the diff was cut", [name])
                return
            if wrong := set(told) - self._ever:
                raise FaultError("Another's change was told as the user's", f"{name}: {sorted(wrong)}")
            if (wrong := told - account.untold) and not account.excuse:
                raise FaultError("A change was told twice, or was not the user's", f"{name}: {sorted(wrong)}")
            account.untold -= told
            self._tally["notice: a diff of the user's"] += 1
        elif _BY_NOBODY_KNOWN in words or words.startswith(("changed.", "your last edit")):
            is_from_a_command = any(name not in seen for seen in self._seen_at_commands)
            if not (self._may_lack_an_author or account.excuse or is_from_a_command):
                raise FaultError("A change was not put down to anyone", name)
            if diff and "]\n" not in diff and not account.excuse and (left := account.owed - Counter(lines)):
                raise FaultError("A change never reached the model", f"{name}: {sorted(left)}")
            account.untold.clear()
            self._tally[f"notice: {'a diff' if diff else 'a change'} with no author"] += 1

    def _check_nothing_is_owed(self):
        for name, account in self._accounts.items():
            if account.is_seen and account.owed and not account.excuse:
                raise FaultError("A change never reached the model", f"{name}: {sorted(account.owed)}")
            if account.is_seen and account.owed:
                self._tally[f"notice: excused, {account.excuse}"] += 1
            if account.is_seen:
                self._accounts[name] = Account(is_seen=True)


def _difference(before, after):
    old, new = (Counter(line.text.rstrip() for line in lines or () if line.text.strip()) for lines in (before, after))
    return Counter(
        {f"{sign}{text}": n for sign, lines in (("+", new - old), ("-", old - new)) for text, n in lines.items()}
    )


def _opposite(key):
    return {"+": "-", "-": "+"}[key[0]] + key[1:]
