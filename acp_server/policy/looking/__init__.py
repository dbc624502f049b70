"""Where the commands that only look would look, and whether they may do so unasked. This reads the disk, and blocks."""
