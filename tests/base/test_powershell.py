import pytest

from acp_server.base.powershell import with_values


@pytest.mark.parametrize(
    ("line", "filled"),
    [
        ("node ${home}/a.js ${other}", """node "C:/O'Neil `$1/a.js" ${other}"""),
        ("a '${home}' \"${home}\"", """a 'C:/O''Neil $1' "C:/O'Neil `$1\""""),
        ("${home}/a.ps1 b; & ${home}/b", """& "C:/O'Neil `$1/a.ps1" b; & "C:/O'Neil `$1/b\""""),
        ("${home} | Out-File a", """"C:/O'Neil `$1" | Out-File a"""),
    ],
)
def test_a_value_stays_one_word_of_text(line, filled):
    assert with_values(line, r"\$\{(?P<name>\w+)\}", {"home": "C:/O'Neil $1"}) == filled
