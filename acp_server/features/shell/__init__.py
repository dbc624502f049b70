"""Runs commands and background jobs, in a sandbox and the editor's terminal. Start at `command_tool.py`."""
