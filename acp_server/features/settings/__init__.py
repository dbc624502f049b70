"""Keeps a session in step with its settings, and answers `/settings`. Start at `following.py`."""
