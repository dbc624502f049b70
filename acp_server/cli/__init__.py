"""The command line: the flags, and a module for each subcommand. Start at `main.py`."""
