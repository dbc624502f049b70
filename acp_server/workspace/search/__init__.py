"""Listing, finding and searching files as the user sees them: the disk, with the editor's buffers on top."""
