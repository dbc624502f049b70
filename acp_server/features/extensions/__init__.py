"""Installs and loads the extensions in `~/.gemini/extensions`, which is shared with Gemini CLI.

Start at `active.py` for a session, and at `installer.py` for the subcommand.
"""
