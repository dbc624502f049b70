import pytest

from acp_server.features.web.pages import markdown_in_python, markdown_natively

PAGE = """<html><head><title>Tab</title><style>p { color: red }</style></head><body><script>track()</script>
<form><h1>Guide</h1><p>Call <code>set_up</code>, then see <a href="../next">more</a>.<img src="a.png"></p></form>
<pre><code>if a &lt; b:
    go()</code></pre></body></html>"""


@pytest.mark.slow
@pytest.mark.parametrize("convert", [markdown_natively, markdown_in_python])
def test_both_converters_keep_the_text_the_code_and_whole_links(convert):
    assert convert(PAGE, "http://localhost/docs/start/").strip() == (
        "# Guide\n\nCall `set_up`, then see [more](http://localhost/docs/next).\n\n```\nif a < b:\n    go()\n```"
    )
