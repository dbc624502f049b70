"""`apply_patch`, which is imported at its first call. Start at `invocation.py`."""
