"""Anthropic's Messages API. Start at `endpoint.py`."""
