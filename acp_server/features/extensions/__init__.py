"""Extensions in `~/.gemini/extensions`, a folder that is shared with Gemini CLI: loading and managing them."""
