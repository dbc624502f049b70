"""Keeps the history inside the model's context window. Start at `plugin.py`."""
