"""Talking to models: access, the wire format, retries, and recorded replies."""
