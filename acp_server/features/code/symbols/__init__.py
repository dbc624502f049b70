"""References, renames and the imports of a moved file, as a language server works them out. Start at `rename.py`."""
