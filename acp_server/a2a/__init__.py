"""The A2A front end: a context is a conversation, and a task is one turn of it."""
