"""The saved files that a glob selects, in order of path and only as far as they are asked for. Blocks."""

import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from acp_server.workspace.ignoring import Ignores
from acp_server.workspace.search.listings import FolderListing, Listings
from acp_server.workspace.search.scope import SearchScope
from acp_server.workspace.search.sieve import Sieve


def saved_files(scope: SearchScope, listings: Listings, abandoned: threading.Event) -> Iterator[str]:
    """Links are not followed. Every folder on the way is checked against the disk, and every ignore file read."""
    ignores, sieve, depth = scope.ignores, Sieve(scope.include.patterns), scope.include.depth
    top, listing_of = _with_slash(scope.folder), listings.lister()
    # Files, and folders with their slash, which thus sort where their files do. The next is last.
    pending = [("", ignores.rules_at_start())]
    while pending and not abandoned.is_set():
        name, rules = pending.pop()
        if name and name[-1] != "/":
            if scope.is_wanted(name) and not ignores.hides(name):
                yield name
        elif listing := listing_of(top + name):
            if name:
                rules = ignores.rules_within(name, rules, listing.has_git_rules)
            inside = [name + file for file in sieve.candidates(name, listing.files)]
            if listing.folders and (depth is None or name.count("/") + 1 < depth):
                inside += filter(sieve.leads_to_a_match, _visible_folders(name, listing, ignores, rules))
            if inside:
                pending += [(entry, rules) for entry in sorted(inside, reverse=True)]


def hidden_folders(scope: SearchScope, listings: Listings) -> list[str]:
    """The folders directly in the scope's own that a search can pass by."""
    if not (listing := listings.lister()(_with_slash(scope.folder))):
        return []
    visible = set(_visible_folders("", listing, scope.ignores, scope.ignores.rules_at_start()))
    return [name for name in listing.folders if f"{name}/" not in visible]


def _with_slash(folder: Path) -> str:
    return folder.as_posix().rstrip("/") + "/"


def _visible_folders(name: str, listing: FolderListing, ignores: Ignores, rules: object) -> Sequence[str]:
    judged_by, folders = listing.visible
    if judged_by != rules:
        folders = [f"{name}{folder}/" for folder in listing.folders if not ignores.hides_all_in(name + folder)]
        listing.visible = rules, folders
    return folders
