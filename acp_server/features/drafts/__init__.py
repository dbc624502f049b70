"""The mode `draft`: keeping a conversation's draft, and applying or discarding it. Start at `plugin.py`.

The layer itself, through which tools read and write, is `workspace/draft`.
"""
