"""Each limit of docs/limits.md, just past its value, against the real process under a cap on its memory and time."""
