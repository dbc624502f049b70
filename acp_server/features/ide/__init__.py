"""What the editor's companion adds: every unsaved buffer, and the user's place. Start at `plugin.py`."""
