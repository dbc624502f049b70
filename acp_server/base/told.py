"""Telling the user of each problem once."""

from collections.abc import Iterable


class Told:
    """Remembers what has been said. Use either method, not both."""

    def __init__(self) -> None:
        self._said: set[str] = set()

    def new_among(self, problems: Iterable[str]) -> list[str]:
        """Given all of the present problems, those to tell. One that was mended and has come back is told again."""
        present = dict.fromkeys(problems)
        said, self._said = self._said, set(present)
        return [problem for problem in present if problem not in said]

    def is_new(self, problem: str) -> bool:
        """True the first time, and never again."""
        said = problem in self._said
        self._said.add(problem)
        return not said
