"""Listing, finding and searching files as the user sees them: the disk, with the editor's buffers on top."""

from acp_server.workspace.search.content import Found, MatchedLine, Query, search_text
from acp_server.workspace.search.files import Entry, Listing, find_files, is_gemini_ignored, list_folder

__all__ = [
    "Entry",
    "Found",
    "Listing",
    "MatchedLine",
    "Query",
    "find_files",
    "is_gemini_ignored",
    "list_folder",
    "search_text",
]
