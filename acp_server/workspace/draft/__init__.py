"""A private layer over the editor's buffers and the disk. Start at `draft.py`."""
