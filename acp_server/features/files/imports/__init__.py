"""A move together with the edits of imports that it needs. A package, so that it is imported only on first use."""
