"""Stops a model that goes round in circles, or takes too many steps. Start at `guard.py`."""
