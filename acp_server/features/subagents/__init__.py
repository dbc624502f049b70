"""Subagents: where they are defined, and how `invoke_agent` runs one."""
