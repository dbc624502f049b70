"""Keeps checkpoints of the agent's changes, and answers `/rewind` and `/restore`. Start at `plugin.py`."""
