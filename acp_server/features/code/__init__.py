"""Checks each edit before it lands, by its syntax and with language servers. Start at `plugin.py`, then `checks.py`."""
