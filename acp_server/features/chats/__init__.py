"""Stores the conversation, and answers `/clear`, `/chat` and `/resume`. Start at `storing.py`."""
