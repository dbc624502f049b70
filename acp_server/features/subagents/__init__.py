"""Finds the definitions of subagents, and runs one for `invoke_agent`. Start at `plugin.py`."""
