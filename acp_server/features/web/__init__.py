"""`google_web_search`, `web_fetch` and citations. Start at `plugin.py`; the rest loads at the first call."""
