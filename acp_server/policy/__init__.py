"""Whether a tool call runs, asks first or is refused."""
