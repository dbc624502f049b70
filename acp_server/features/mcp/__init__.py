"""MCP servers. Only `connection` and what it imports need the `mcp` package, which is slow to load."""
