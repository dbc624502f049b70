"""Auto-memory: proposes facts and skills from finished conversations. Start at `reader.py`."""
