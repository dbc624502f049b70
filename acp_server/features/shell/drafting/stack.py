"""Reads and merges the folders of an overlay while it is not mounted, as the kernel would show them."""

import os
import stat
from collections.abc import Sequence
from pathlib import Path

from acp_server.features.shell.drafting.entries import is_folder, open_up, remove, status_of
from sandbox.layers import is_opaque, is_whiteout, make_opaque, make_whiteout


class Stack:
    """What is seen at one path: nothing, one file, or folders that are merged. The uppermost comes first."""

    def __init__(self, places: Sequence[Path], *, is_folder: bool = True) -> None:
        self.places, self.is_folder = places, is_folder and bool(places)

    @property
    def top(self) -> Path | None:
        return self.places[0] if self.places else None

    def names(self) -> set[str]:
        """Some of them may be whited out."""
        return {name for folder in self.places for name in os.listdir(folder)} if self.is_folder else set()

    def child(self, name: str) -> "Stack":
        folders = list[Path]()
        for path in (folder / name for folder in self.places) if self.is_folder else ():
            if not (status := status_of(path)):
                continue
            if not stat.S_ISDIR(status.st_mode):
                return Stack(folders) if folders or is_whiteout(status) else Stack([path], is_folder=False)
            folders.append(path)
            if is_opaque(path):
                break
        return Stack(folders)

    def at(self, name: str) -> "Stack":
        stack = self
        for part in filter(None, name.split("/")):
            stack = stack.child(part)
        return stack


def merge_down(upper: Path, lower: Path, beneath: Stack) -> None:
    """Move an entry into the layer below, so that the same is seen. `beneath` is what that layer covers there."""
    status = os.lstat(upper)
    if is_whiteout(status):
        take_away(lower, beneath)
        return
    if stat.S_ISDIR(status.st_mode):
        open_up(upper)
        if is_folder(lower) and not is_opaque(upper):
            beneath = Stack([]) if is_opaque(lower) else beneath
            open_up(lower)
            for name in os.listdir(upper):
                merge_down(upper / name, lower / name, beneath.child(name))
            return
        if status_of(lower):
            make_opaque(upper)
    remove(lower)
    upper.rename(lower)


def take_away(path: Path, beneath: Stack) -> None:
    """A whiteout with nothing beneath it can show in a listing, so none is made then."""
    remove(path)
    if beneath.top:
        make_whiteout(path)
