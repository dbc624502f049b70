"""What the demo says at the end, worked out from what the editor really saw."""

from dataclasses import dataclass, field

from acp_server.demo.story import TYPED_LINE, TYPED_OUTPUT


@dataclass
class Evidence:
    diff_held_unsaved_line: bool = False
    edit_allowed: bool = False
    wrote_unasked: bool = False
    written_texts: list[str] = field(default_factory=list)
    command_declined: bool = False
    command_output: str = ""


def judge(evidence: Evidence) -> dict[str, bool]:
    """Each claim, and whether it held. Nothing is claimed about a command that was declined."""
    written = evidence.written_texts
    claims = {
        "The agent read a TODO that was never saved.": evidence.diff_held_unsaved_line,
        "It edited through the editor, only after you allowed it.": bool(written) and not evidence.wrote_unasked,
        "What you typed while the dialog was open is still there.": bool(written) and TYPED_LINE in written[-1],
    }
    ran = TYPED_OUTPUT in evidence.command_output
    if ran or not evidence.command_declined:
        claims["The command ran on the result, your new line included."] = ran
    return claims
