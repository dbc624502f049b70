"""Jupyter notebooks, read and edited by cell through the ordinary tools. Start at `cell_text.py`."""
