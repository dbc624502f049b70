"""Slash commands that users write as TOML files. Start at `plugin.py`."""
