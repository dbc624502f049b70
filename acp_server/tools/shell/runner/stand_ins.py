"""Removing the files and folders that were made only so that something could be mounted on them."""

import os

#: A path, and the size of the file as it was made. A folder comes after what it holds.
StandIn = tuple[str, int]


def remove_stand_ins(stand_ins: list[StandIn]) -> None:
    """One that somebody has written to since is theirs, and stays."""
    for path, size in stand_ins:
        try:
            if os.path.isdir(path):
                os.rmdir(path)
            elif os.lstat(path).st_size == size:
                os.unlink(path)
        except OSError:
            continue
