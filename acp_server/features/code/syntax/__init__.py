"""The syntax errors that an edit adds, found without any program of the user's. Start at `check.py`."""
