"""`/policies` and `/directory`. The rules themselves are in `acp_server.policy`. Start at `plugin.py`."""
