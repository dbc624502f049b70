"""The companion protocol's client, its server for editors that speak LSP, and IDE detection.

`discovery`, `detection` and `link` are cheap to import. `client` and `bridge` bring in mcp and pygls.
"""
