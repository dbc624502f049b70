"""Commands and functions that the user has asked to run at fixed moments, in the format of Gemini CLI."""
