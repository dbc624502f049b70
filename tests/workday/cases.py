"""The command lines in `lines/`, and the places in `places.toml` that they run in."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

from tests.workday.systems import VARYING

HERE = Path(__file__).parent
PLACES = tomllib.loads((HERE / "places.toml").read_text(encoding="utf-8"))


@dataclass(frozen=True)
class Case:
    name: str
    place: str
    run: tuple[str, ...]  # each is a call of its own
    before: str = ""  # done by hand on both sides
    needs: tuple[str, ...] = ()  # programs, besides git
    status: int = 0  # of the last command, in a terminal
    prints: str = ""  # part of the last command's output
    dialog: str = ""  # part of a dialog that the user must have been shown
    varies: tuple[str, ...] = ()  # files and folders that differ between two runs by hand, so only have to be there
    blocked: str = ""  # why the sandbox refuses the first command
    read: tuple[str, ...] = ()  # the grants with which a blocked command matches the terminal
    write: tuple[str, ...] = ()
    landlock_write: tuple[str, ...] | None = None  # where Landlock refuses `write`; empty if no grant will do
    mode: str = "default"  # one that asks less has the sandbox hide what is ignored
    not_under: tuple[str, ...] = ()  # the back ends that, as documented, do not block it
    quick: bool = False  # in the default tests, in its first place

    def __str__(self):
        return f"{self.name}-{self.place}"


def cases():
    """A table is a line. A key at the top of a file is the default for the file's lines."""
    for path in sorted(HERE.glob("lines/*.toml")):
        data = tomllib.loads(path.read_text(encoding="utf-8"))
        defaults = {key: value for key, value in data.items() if not isinstance(value, dict)}
        for name in (key for key in data if key not in defaults):
            fields = {
                key: tuple(item) if isinstance(item, list) else item for key, item in (defaults | data[name]).items()
            }
            if isinstance(fields["run"], str):
                fields["run"] = (fields["run"],)
            fields["varies"] = (*fields.get("varies", ()), *VARYING)
            for place in fields.pop("in"):
                yield Case(f"{path.stem}.{name}", place, **fields)
                fields["quick"] = False
