"""Commands in a draft. Start at `commands.py`, which puts the draft on a `Stage` and takes the changes back."""
