"""The chat in a terminal. Start at `chat.py`, which is the session's `User`.

`transcript` turns events into lines, through `painter`, the one way by which text reaches the terminal. `screen` prints
them into the terminal's own history, and keeps below them what still changes, with the line that the user types on.
"""
