"""How unsaved text reaches a command. Start at `saving.py`."""
