"""The features, a folder each. `app/features.py` lists them in order."""
