"""Auto-memory: facts and skills proposed from finished conversations, and applied only when the user accepts."""
