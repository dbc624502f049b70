"""Shell commands and background jobs, in the editor's terminal where there is one."""
