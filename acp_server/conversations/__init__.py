"""What was said and done: the append-only log, and the model's history that derives from it."""
