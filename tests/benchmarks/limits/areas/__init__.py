"""The trials, one module to an area."""
