"""A companion for any editor with a language client: LSP towards the editor, the companion protocol towards agents."""
