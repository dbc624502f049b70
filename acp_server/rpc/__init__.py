"""Newline-delimited JSON-RPC 2.0, in both directions. Knows nothing of ACP's methods."""
