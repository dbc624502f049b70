"""The plan of work, plan mode, and questions to the user. Start at `plugin.py`."""
