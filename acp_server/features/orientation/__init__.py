"""Tells the model where it is: the branch, what has changed, and the top of the tree. Start at `plugin.py`."""
