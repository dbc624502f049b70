"""Chooses the model for each step, and asks before another provider gets a request. Start at `plugin.py`."""
