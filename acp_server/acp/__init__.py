"""The Agent Client Protocol front end: methods in, updates out, and the editor as ports."""
