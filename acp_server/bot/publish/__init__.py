"""Carrying what the Brain approved to GitHub. Nothing here runs a model, a hook or the patch's code."""
