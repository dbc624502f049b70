"""Runs the user's commands and functions at fixed moments, in Gemini CLI's format. Start at `plugin.py`."""
