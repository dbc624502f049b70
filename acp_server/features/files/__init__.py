"""The tools that read, search, edit, move and delete files. Start at `read.py` and `edit.py`."""
