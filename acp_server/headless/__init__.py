"""The front end for scripts: one prompt, with nobody to ask."""
