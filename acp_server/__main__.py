"""Where the command starts. A project's own `json.py` or `sandbox/` must not be imported in place of ours."""

import os
import sys


def main() -> None:
    _narrow_the_module_path()
    from acp_server.cli.main import main

    main()


def _narrow_the_module_path() -> None:
    """`python -m` puts the working folder first, and editors pass on a project's PYTHONPATH, which commands keep."""
    foreign = [] if sys.flags.safe_path else sys.path[:1]
    in_environment = sys.prefix != sys.base_prefix  # outside one, PYTHONPATH may be what supplies our dependencies
    if in_environment and (listed := os.environ.get("PYTHONPATH")):
        foreign += [os.path.abspath(folder) for folder in listed.split(os.pathsep)]
    needed = (os.path.dirname(os.path.dirname(__file__)), os.path.dirname(os.__file__))
    sys.path[:] = [
        folder
        for folder in sys.path
        if folder not in foreign or folder in needed or folder.startswith(sys.prefix + os.sep)
    ]


if __name__ == "__main__":
    main()
