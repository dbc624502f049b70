"""Safety checkers that judge calls which the rules allow. Start at `builder.py`."""
