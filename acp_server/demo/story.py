"""What the demo's user types and asks for, and what the demo then claims. `script.responses` holds the replies."""

import sys
from dataclasses import dataclass, field
from pathlib import Path
from string import Template

from acp_server.config.files import packaged_text

FILE_NAME = "shop.py"
PYTHON = Path(sys.executable).name
PROMPT = f"Do the TODO in {FILE_NAME}, then run it with {PYTHON}."

# The task is written only in the buffer, so an agent that reads the disk cannot do it.
UNSAVED_LINE = "    # TODO: take 25% off orders of 10 or more"
TYPED_OUTPUT = "Come again!"
TYPED_LINE = f'print("{TYPED_OUTPUT}")'

UNSAVED_TEXT = f"""\
def total(prices):
    amount = sum(prices)
{UNSAVED_LINE}
    return amount


print("To pay:", total([4, 6, 2]))
"""
SAVED_TEXT = UNSAVED_TEXT.replace(f"{UNSAVED_LINE}\n", "")


def scripted_replies() -> str:
    script = packaged_text(__file__, "script.responses")
    return Template(script).substitute(python=PYTHON)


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
