"""The Brain: one conversation finds an improvement, and another reviews it. Neither can write to GitHub."""
