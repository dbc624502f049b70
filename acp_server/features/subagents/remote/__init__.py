"""Agents that run elsewhere, reached over A2A. Only `roster` can be imported without the SDK."""
