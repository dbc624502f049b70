"""Folders of instructions that the model loads when a task calls for them. Start at `plugin.py`."""
