"""What the demo's user has typed, asks for and goes on to type. `script.responses` holds the scripted replies."""

import sys
from importlib import resources
from pathlib import Path
from string import Template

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
    script = resources.files(__package__).joinpath("script.responses").read_text(encoding="utf-8")
    return Template(script).substitute(python=PYTHON)
