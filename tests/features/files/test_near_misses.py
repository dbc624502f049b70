"""A quote or a name that only looks right is refused with the cause."""

import pytest

from acp_server.workspace.errors import FileError
from acp_server.workspace.placing import Quote
from tests.support.gemini import read, together


@pytest.mark.parametrize(
    ("text", "old", "cause"),
    [
        ("Prix\u00a0: dix", "Prix : dix", "has U+00A0 NO-BREAK SPACE"),
        ("x = to\u200btal + 1", "total", "has U+200B ZERO WIDTH SPACE"),
        ("it's", "it\u2019s", "does not have your U+2019"),
        ("p\u0430ss", "pass", "CYRILLIC SMALL LETTER A"),
        ("cafe\u0301 noir", "caf\u00e9 noir", "COMBINING ACUTE ACCENT"),
    ],
)
def test_a_character_that_looks_like_another_is_named(text, old, cause):
    with pytest.raises(FileError) as caught:
        Quote(old, "new").applied_to(f"first\n{text}\n")
    assert cause in caught.value.excerpt
    assert caught.value.excerpt.endswith(f"2: {text}")


@pytest.mark.slow
async def test_a_look_alike_file_is_named_unless_it_is_off_limits(editor, model, project):
    project.write("shots/9.41\u202fAM.txt", "")
    project.write("pay\u00a0roll.txt", "")
    project.write(".geminiignore", "pay*roll.txt\n!pay roll.txt\n")
    model.will(together(read("shots/9.41 AM.txt"), read("pay roll.txt")))

    await editor.prompt("Read them")

    assert '"shots/9.41\u202fAM.txt" does exist. Its name has U+202F' in model.results[0]
    assert "does exist" not in model.results[1]
