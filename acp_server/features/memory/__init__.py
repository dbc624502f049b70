"""Proposes facts and skills from finished conversations, for the user to accept. Start at `reader.py`."""
