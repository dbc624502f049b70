"""What a command does with git, and keeping that whole and safe. Start at `access.py`."""
