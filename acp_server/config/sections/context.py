"""`context`: which files the agent works with."""

from typing import Annotated

from acp_server.config.sections.base import Mark, Merge, Section, Strings


class FileFiltering(Section):
    respect_git_ignore: bool = True
    respect_gemini_ignore: bool = True
    custom_ignore_file_paths: Annotated[Strings, Merge.UNION, Mark.GUARD] = ()


class Context(Section):
    file_name: Strings = ()
    memory_boundary_markers: Strings = (".git",)
    load_memory_from_include_directories: bool = False
    include_directories: Annotated[Strings, Merge.UNION] = ()
    file_filtering: FileFiltering = FileFiltering.model_construct()
