"""GitHub, as the bot and the installer of extensions both use it."""
