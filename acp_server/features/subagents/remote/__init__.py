"""Agents that run elsewhere, reached over A2A. Only `active_extensions` can be imported without the SDK."""
