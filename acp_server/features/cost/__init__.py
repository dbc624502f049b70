"""What a conversation costs, and the limit on that. Start at `plugin.py`."""
