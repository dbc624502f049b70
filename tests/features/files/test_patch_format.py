"""Reading a patch, and placing its hunks."""

import difflib
import random

import pytest

from acp_server.agent.tool import ToolError
from acp_server.features.files.patch.hunks import Hunks
from acp_server.features.files.patch.parser import parse
from acp_server.workspace.errors import FileError

TWINS = "def a():\n    x = 1\n    return x\n\ndef b():\n    x = 1\n    return x\n"
CLASSES = "class A:\n    def f(self):\n        pass\n\nclass B:\n    def f(self):\n        pass\n"


def whole(body):
    return f"*** Begin Patch\n{body}\n*** End Patch"


def hunks(body):
    [file] = parse(whole(f"*** Update File: a\n{body}"))
    return Hunks("", "", hunks=file.hunks)


@pytest.mark.parametrize("form", ["{}", "\ufeff{}\n\n", "```diff\n{}\n```", "apply_patch <<'EOF'\n{}\nEOF\n"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_each_kind_of_section_is_read(form, line_end):
    body = (
        "*** Add File: new file.txt\n+one\n+\n+*** End Patch\n\n*** Delete File: old\n"
        "*** Update File: a\n*** Move to: b\n@@ class A:\n@@   def f():\n-x\n\n+y\n*** End of File"
    )
    added, deleted, updated = parse(form.format(whole(body)).replace("\n", line_end))
    assert (added.name, added.content, deleted.action) == ("new file.txt", "one\n\n*** End Patch\n", "Delete")
    [hunk] = updated.hunks
    assert (updated.destination, hunk.anchors, hunk.ends_file) == ("b", ["class A:", "def f():"], True)
    assert (hunk.old, hunk.new) == (["x", ""], ["", "y"])


def test_sections_for_one_file_are_joined():
    body = "*** Delete File: a\n*** Add File: a\n+x\n*** Update File: b\n-1\n*** Update File: b\n-2"
    rewritten, updated = parse(whole(body))
    assert (rewritten.action, [hunk.old for hunk in updated.hunks]) == ("Add", [["1"], ["2"]])


@pytest.mark.parametrize(
    ("patch", "cause"),
    [
        ("", "starts with the line"),
        ("--- a\n+++ a\n@@ -1 +1 @@\n-x\n+y", "starts with the line"),
        ("*** Begin Patch\n*** Add File: a\n+x", "cut short"),
        (whole(""), "names no file"),
        (whole("*** Add File: "), "line 2 .* names no file"),
        (whole("*** Rename File: a"), "line 2 .* is not"),
        (whole("*** Add File: a\nx"), r"line 3 .* start with \+"),
        (whole("*** Delete File: a\n-x"), "takes no lines"),
        (whole("*** Update File: a\n@@\nx"), "line 4 .* must start with a space"),
        (whole("*** Update File: a\n-x\n*** End of File\n+y"), "follows `... End of File`"),
        (whole("*** Add File: a\n*** Delete File: a"), "twice"),
        (whole("*** Delete File: a") + "\n" + whole("*** Delete File: b"), "follows `... End Patch`"),
    ],
)
def test_a_bad_patch_is_refused_with_its_cause(patch, cause):
    with pytest.raises(ToolError, match=cause):
        parse(patch)


@pytest.mark.parametrize(
    ("text", "body", "result"),
    [
        ("a\nb\nc\n", " a\n-b\n+B\n c", "a\nB\nc\n"),
        ("a\nb", "-b\n+B", "a\nB"),
        ("a\n", "-a", ""),
        ("", "+a", "a\n"),
        ("a\n", "@@\n+b", "a\nb\n"),
        ("a\nb\n", "@@ a\n+x", "a\nx\nb\n"),
        ("max = 1\nx = 1\n", "-x = 1\n+x = 2", "max = 1\nx = 2\n"),
        ("x\ny\nx\n", "-x\n+z\n*** End of File", "x\ny\nz\n"),
        ("x\ny\nx\n", "-y\n+Y\n@@\n-x\n+z", "x\nY\nz\n"),
        ("x\ny\nx\n", " y\n@@\n-x\n+z", "x\ny\nz\n"),
        ("a\nb\n", "-b\n+B\n@@\n-a\n+A", "A\nB\n"),
        ("a\nb\nc\n", "-a\n+A\n b\n@@\n b\n-c\n+C", "A\nb\nC\n"),
        ("a\nb\n", "-a\n+A\n\n@@ -2 +2 @@ heading\n-b\n+B", "A\nB\n"),
        ("a  \nb\n", " a\n-b\n+B", "a  \nB\n"),
        ("if a:\n\tb\n", " if a:\n-    b\n+    c\n+    d", "if a:\n\tc\n\td\n"),
        ("caf\udce9\nb\n", " caf\ufffd\n-b\n+B", "caf\udce9\nB\n"),
        ("# A\nx\n# B\nx\n# C\nx\n", "@@ # B\n-x\n+y", "# A\nx\n# B\ny\n# C\nx\n"),
        (TWINS, "@@ def a():\n-    x = 1\n+    x = 2", TWINS.replace("1", "2", 1)),
        (TWINS, "@@ def b\n-    x = 1\n+    x = 2", TWINS[:-15] + "2\n    return x\n"),
        (CLASSES, "@@ class A:\n@@ def f(self):\n-        pass\n+        go()", CLASSES.replace("pass", "go()", 1)),
    ],
)
def test_a_hunk_goes_where_its_lines_are(text, body, result):
    assert hunks(body).applied_to(text) == result


@pytest.mark.parametrize(
    ("text", "body", "cause"),
    [
        (TWINS, "-    x = 1\n+    x = 2", "Hunk 1 matches 2 places, at lines 2, 6"),
        (CLASSES, "@@ def f(self):\n-        pass", "matches 2 places"),
        ("def a():\n    x\n    x\n", "@@ def a():\n-    x", "matches 2 places"),
        ("def c():\n    y\n" + TWINS, "@@ def c():\n-    x = 1", "not under its anchor"),
        (TWINS, "@@ def c():\n-    x = 1", "no line for the anchor"),
        ("max = 1\n", "-x = 1", "not in the file"),
        ("a\nb\n", "-a\n*** End of File", "not at the end"),
        ("a\nb\n", "-a\n-b\n@@\n-b\n+c", "as another does"),
        ("a\n  b\n", "-a\n-b\n+c", "nested differently"),
    ],
)
def test_a_hunk_with_no_one_place_is_refused(text, body, cause):
    with pytest.raises(FileError, match=cause):
        hunks(body).applied_to(text)


@pytest.mark.parametrize(
    ("present", "body", "has_drifted"),
    [
        ("import os\n" + TWINS, "@@ def b():\n-    x = 1", False),
        (TWINS.replace("1", "5", 1), "@@ def a():\n-    x = 1", True),
        (TWINS.replace("1", "5", 1), "-    x = 1", True),
        (TWINS + "y = 3\n", "-y = 3", False),
    ],
)
def test_a_look_alike_that_is_left_over_is_not_the_place(present, body, has_drifted):
    assert hunks(body).has_drifted(TWINS, present) == has_drifted


def test_a_diff_gives_its_new_text_or_is_refused():
    rng, applied = random.Random(1), 0
    for _ in range(400):
        old = [rng.choice(["", "a", "b", "  a", "c", "d", "e"]) for _ in range(rng.randint(1, 25))]
        new = [each for line in old for each in rng.choice([[line]] * 8 + [[], [line, "new"], ["other"]])]
        body = "\n".join(list(difflib.unified_diff(old, new, lineterm="", n=rng.randint(1, 3)))[2:])
        try:
            result = hunks(body).applied_to("".join(f"{line}\n" for line in old))
        except FileError as error:
            assert "places" in str(error)  # noqa: PT017
        else:
            assert result == "".join(f"{line}\n" for line in new)
            applied += 1
    assert applied > 300
