"""Opens a session, and lists its features. Start at `session.py`."""
