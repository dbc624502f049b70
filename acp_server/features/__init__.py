"""The built-in plug-ins: what every session has beyond the bare loop, one module each."""
