"""Checkpoints of the agent's changes, and the commands that go back to them."""
