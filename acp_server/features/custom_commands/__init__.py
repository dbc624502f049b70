"""Slash commands that users write as TOML files."""
