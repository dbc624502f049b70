"""How much the agent may do unasked."""

from enum import StrEnum


class Mode(StrEnum):
    """The values are Gemini CLI's, but for `sandboxed` and `draft`."""

    DEFAULT = "default"
    AUTO_EDIT = "autoEdit"
    SANDBOXED = "sandboxed"
    DRAFT = "draft"
    YOLO = "yolo"
    PLAN = "plan"

    @property
    def trusts_the_sandbox(self) -> bool:
        """Whether a command needs no approval for as long as it is confined."""
        return self in (Mode.SANDBOXED, Mode.DRAFT)

    @classmethod
    def _missing_(cls, value: object) -> "Mode | None":
        """Flags and settings say `auto_edit`."""
        spelling = str(value).strip().replace("_", "").replace("-", "").lower()
        return next((mode for mode in cls if mode.value.lower() == spelling), None)


#: A name and a description of each mode, for the user.
LABELS = {
    Mode.DEFAULT: ("Ask", "Asks before edits, and before commands that do more than look"),
    Mode.AUTO_EDIT: ("Auto-edit", "Edits the workspace freely, and asks before commands"),
    Mode.SANDBOXED: ("Sandboxed", "Edits freely, and runs commands in the sandbox, without the network"),
    Mode.DRAFT: ("Draft", "Edits and tests in a private layer, which you review once and apply"),
    Mode.YOLO: ("YOLO", "Asks nothing"),
    Mode.PLAN: ("Plan", "Reads and plans, and changes nothing"),
}
