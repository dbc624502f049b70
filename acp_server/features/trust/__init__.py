"""Asks whether to trust the folder, and answers `/permissions`. Start at `plugin.py`."""
