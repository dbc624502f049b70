"""Works out which changes to a file one model has not heard of, and sets the user's apart from the rest. Pure."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from itertools import chain, pairwise

from acp_server.base.values import value_type
from acp_server.workspace.authorship import Author, Version
from acp_server.workspace.formatting import reformatted, with_layout_of
from acp_server.workspace.merge import Change, text_changes
from acp_server.workspace.seen import ShownText

TextOf = Callable[[str | None], str | None]


@value_type
class Unheard:
    text: str  # what the file holds
    heard: str  # the same, without the user's changes that are news to the model
    authors: frozenset[Author] = frozenset()  # of all that is news

    def through(self, versions: Sequence[Version], undone: Collection[str] = (), *, own: bool = False) -> "Unheard":
        """After these versions, which with `own` are the model's edit. A return to one of `undone` is no formatting."""
        state = self
        for version in versions:
            if (text := version.text) is None:
                if version.author is not Author.USER:  # so the lines that a new file lacks were not the user's doing
                    state = replace(state, authors=state.authors | {Author.UNKNOWN})
                continue
            if version.author not in (Author.USER, Author.UNKNOWN):
                state = state.changed(text, version.author, is_news=not own)
                continue
            if version.was_saved and text not in undone:
                state = state.changed(with_layout_of(state.text, text), Author.FORMATTER)
            if text != state.text:
                state = Unheard(text, state.heard, state.authors | {version.author})
        return state

    def changed(self, text: str, author: Author, *, is_news: bool = True) -> "Unheard":
        """After a change that is not the user's. Theirs stay news, but for lines that this one has overwritten."""
        if text == self.text:
            return self
        authors = self.authors | {author} if is_news else self.authors
        if self.heard == self.text:
            return Unheard(text, text, authors)
        later = text_changes(self.text, text)
        heard, old, new = self.heard.split("\n"), self.text.split("\n"), text.split("\n")

        def became(line: int) -> list[int]:
            if (at := line_after(later, line)) is not None:
                return [at]
            return reformatted(old, new, later, line) if author is Author.FORMATTER else []

        typed, removed = set[int](), defaultdict[int, list[str]](list)
        for old_start, old_end, start, end in text_changes(self.heard, self.text):
            typed.update(left := [at for line in range(start, end) for at in became(line)])
            if left or start == end or author is Author.FORMATTER:
                removed[left[0] if left else gap_after(later, start)] += heard[old_start:old_end]
        pieces = (removed.get(at, []) + ([] if at in typed else new[at : at + 1]) for at in range(len(new) + 1))
        return Unheard(text, "\n".join(chain.from_iterable(pieces)), authors)

    def keeping(self, is_news: Callable[[Change], bool]) -> "Unheard":
        """With only these of the user's changes still unheard."""
        if self.heard == self.text:
            return self
        heard, lines = self.heard.split("\n"), self.text.split("\n")
        for old_start, old_end, start, end in filter(is_news, reversed(text_changes(self.heard, self.text))):
            lines[start:end] = heard[old_start:old_end]
        return replace(self, heard="\n".join(lines))


def after_shown(
    state: Unheard | None, shown: ShownText, versions: Sequence[Version], text_of: TextOf
) -> Unheard | None:
    """What is news once the model has had this too. None if the texts are no longer known."""
    if (text := text_of(shown.found or shown.text)) is None:
        return None
    if shown.heard:
        heard = text_of(shown.heard)
        return None if heard is None else Unheard(text, heard, frozenset([Author.USER] if heard != text else []))
    if shown.own and (before := text_of(shown.replaced)) is not None:
        state = state.through(between(versions, state.text, before)) if state else Unheard(before, before)
        made = _since_the_edit(versions, before, text)
        if not made or made[0].author is Author.AGENT:
            return state.through(made, own=True)
        if (sent := text_of(shown.text)) is None:
            return None
        state = Unheard(sent, sent) if shown.lines is None else state.changed(sent, Author.AGENT, is_news=False)
        return state.through(between((), sent, text))
    if state is None or shown.lines is None:
        return Unheard(text, text)
    state, spans = state.through(between(versions, state.text, text)), shown.lines
    return state.keeping(lambda change: not any(_shows(span, change) for span in spans))


def has_a_gap(trail: Sequence[ShownText]) -> bool:
    """Whether the digests alone show that the file changed in some way that the model has not heard of."""
    if trail[-1].found or trail[-1].heard not in (None, trail[-1].text):
        return True
    return any(
        one.found or (one.heard or one.text) != (other.replaced if other.own else other.text)
        for one, other in pairwise(trail)
    )


def between(versions: Sequence[Version], old: str, new: str) -> Sequence[Version]:
    """The versions that last led from one text to the other. Where that was not seen, nobody is known to have."""
    if old == new:
        return ()
    end = next((at for at in reversed(range(len(versions))) if versions[at].text == new), 0)
    start = next((at for at in reversed(range(end)) if versions[at].text == old), None)
    return [Version(new, Author.UNKNOWN, was_saved=True)] if start is None else versions[start + 1 : end + 1]


def _since_the_edit(versions: Sequence[Version], before: str, text: str) -> Sequence[Version]:
    """As `between`, but where a formatter took the edit straight back, the edit is still the first."""
    made = between(versions, before, text)
    if made and made[0].author is Author.USER and (at := versions.index(made[0]) - 2) > 0:
        authors = versions[at].author, versions[at + 1].author
        if authors == (Author.AGENT, Author.FORMATTER) and versions[at - 1].text == before:
            return [*versions[at : at + 2], *made]
    return made


def line_after(changes: Sequence[Change], line: int) -> int | None:
    """Where this line is after the changes, unless they changed it."""
    shift = 0
    for old_start, old_end, _, end in changes:
        if line < old_start:
            break
        if line < old_end:
            return None
        shift = end - old_end
    return line + shift


def gap_after(changes: Sequence[Change], line: int) -> int:
    """Where the place just above this line is after the changes."""
    at = line_after(changes, line)
    return next(start for _, old_end, start, _ in changes if line < old_end) if at is None else at


def _shows(span: tuple[int, int], change: Change) -> bool:
    """A deletion shows only between its two neighbours."""
    _, _, start, end = change
    return span[0] <= start and end <= span[1] if start < end else span[0] < max(start, 1) and start < span[1]
