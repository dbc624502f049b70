"""Where a session's parts are put together: `session.py`, with one module for each area."""
