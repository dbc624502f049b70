"""OpenAI-compatible chat endpoints. History stays in Gemini's format, and is translated at each request."""
