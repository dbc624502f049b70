"""`ui`, for the chat in a terminal."""

from acp_server.config.sections.base import Section, Trimmed


class Accessibility(Section):
    screen_reader: bool = False


class Ui(Section):
    theme: Trimmed = ""
    accessibility: Accessibility = Accessibility.model_construct()
