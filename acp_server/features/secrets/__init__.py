"""Keeps secrets from the model. Start at `plugin.py`."""
