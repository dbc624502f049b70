"""Storing the conversation, and `/clear`, `/chat` and `/resume`. Start at `storing.py`."""
