"""`google_web_search` and `web_fetch`. Only `tools` is imported before the first call."""
