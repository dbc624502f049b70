import pytest

from acp_server.base.markdown import code, fenced, inert, table


@pytest.mark.parametrize(
    ("text", "safe"),
    [
        ("my_file.toml, rule 2: use 0 to 999.", "my_file.toml, rule 2: use 0 to 999."),
        ("![x](http://host/a)", "![x\\](http://host/a)"),
        ("<img src=x>", "\\<img src=x>"),
        ("Run `a <b>` now", "Run `a <b>` now"),
        ("\\`<b>`", "\\\\`<b>`"),
        ("one ` tick <b>", "one \\` tick \\<b>"),
    ],
)
def test_prose_keeps_its_code_spans_and_nothing_else_that_is_active(text, safe):
    assert inert(text) == safe


def test_text_cannot_close_its_own_quotes():
    assert code("a`b\nc") == "`` a`b c ``"
    assert fenced("```\nx\n", "sh") == "````sh\n```\nx\n````"
    assert table(["A"], [["x|y\nz"]]).splitlines()[2] == "| x\\|y z |"
