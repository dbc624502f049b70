"""The one view of files: the editor's buffers over the disk, with safe writes and search."""
