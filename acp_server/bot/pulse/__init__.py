"""The Pulse: small, frequent and safe to repeat."""
