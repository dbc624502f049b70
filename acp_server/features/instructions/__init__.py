"""The system prompt, and context files such as `GEMINI.md`. Start at `plugin.py`."""
