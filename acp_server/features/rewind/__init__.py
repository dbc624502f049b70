"""Undoes the agent's changes, from checkpoints: `/rewind` and `/restore`. Start at `plugin.py`."""
