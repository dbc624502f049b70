"""Offers the tools, prompts and resources of MCP servers. Start at `plugin.py`.

Only `connection` and what it imports need the `mcp` package, which is slow to load.
"""
