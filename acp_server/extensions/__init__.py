"""What users add, from Gemini CLI's files: commands, skills, hooks, MCP servers and installed extensions."""
