"""What the sandbox lets a command touch, and how it gets more. Start at `sandbox.py`."""
