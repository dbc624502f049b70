"""A small editor with an unsaved buffer, which drives the real server through one turn and shows it."""
