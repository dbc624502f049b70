"""The loop, its events, the gate and the session. Knows no front end."""
