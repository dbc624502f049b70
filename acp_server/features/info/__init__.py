"""Slash commands that report: `/help`, `/about`, `/auth`, `/stats` and `/bug`. Start at `about.py`."""
