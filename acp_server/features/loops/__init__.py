"""Noticing that a model is going round in circles, and stopping it."""
