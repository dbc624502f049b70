"""Where files live, and how the ones that configure us are read."""
