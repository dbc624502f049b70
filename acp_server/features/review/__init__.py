"""Reviewing the agent's changes: `/diff`, `/undo`, `/review`, and keeping or undoing a hunk. Start at `plugin.py`."""
