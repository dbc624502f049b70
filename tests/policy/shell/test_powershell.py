import json
import random
import subprocess

import pytest

from acp_server.policy.shell import analyse
from tests.support.requirements import requires


def commands(line):
    return analyse(line, powershell=True).commands


def test_plain_commands_are_believed_however_they_are_joined():
    line = (
        "git log --format='%h; it''s' -- a.py 2>&1 | Select-Object -First 3;\r\n"
        r"npm i @types/node@22 2>$null && & 'C:\my bin\Git.exe' status"
    )

    assert analyse(line, powershell=True).doubt is None
    assert [command.words for command in commands(line)] == [
        ("git", "log", "--format=%h; it's", "--", "a.py"),
        ("Select-Object", "-First", "3"),
        ("npm", "i", "@types/node@22"),
        (r"C:\my bin\Git.exe", "status"),
    ]
    assert "git status" in commands(line)[-1].disguises


@pytest.mark.parametrize(
    "line",
    [
        *("a $x", 'a "$(b)"', "a (b)", "a { b }", "a > f", "a 2>$nullx", "a @b", "a & b", "a `; b", "a --% ; b"),
        *('a b"; c; "d', "a 'x\u2019; b; \u2018'", "a # b", "iex 'b'", ". b.ps1", "cmd /c b", "return b", "sal a b; a"),
        *("Set-Item env:PATH .", "$env:A = 1; b", "ls | % Delete"),
    ],
)
def test_anything_more_is_in_doubt(line):
    assert analyse(line, powershell=True).doubt


@pytest.mark.parametrize(
    "line",
    [
        "a; DEL x",
        "remove-item x",
        "a $(rm x)",
        "$y = ri x",
        "$y=ri x",
        "cmd /c del x",
        "pwsh -c 'r`m x'",
        "a | % { rd x }",
    ],
)
def test_a_rule_against_a_command_finds_it_by_any_name(line):
    assert {"Remove-Item x", "rm x"} <= {form for command in commands(line) for form in command.disguises}


PIECES = (
    *(
        "a",
        "git",
        "b.exe",
        r".\c",
        "-x",
        "--y=",
        "--",
        "--%",
        "1",
        "1kb",
        ".",
        "..",
        "é",
        "*",
        "[a]",
        "@a/b",
        "@a",
        "%",
    ),
    *(
        "'a; b'",
        '"c | d"',
        "''",
        "'",
        '"',
        "\u2018",
        "\u2013",
        "\u00a0",
        "`",
        "$a",
        "#",
        "(",
        ")",
        "{",
        ",",
        "=",
        ":",
        "!",
    ),
    *(
        ";",
        "|",
        "&&",
        "||",
        "&",
        "\n",
        "\r",
        "\r\n",
        "2>&1",
        "2>$null",
        ">",
        "<",
        "-",
        "if",
        "exit",
        "\\",
        "+",
        "?",
        "^",
    ),
)
# For each line that parses: its commands' names, then anything in it but commands, constants and discarded output.
PARSE = """
$plain = 'ScriptBlock NamedBlock Pipeline PipelineChain Command CommandParameter StringConstantExpression
    ConstantExpression MergingRedirection FileRedirection' -split '\\s+'
foreach ($line in [Console]::In.ReadToEnd() | ConvertFrom-Json) {
    $errors = $null
    $tree = [Management.Automation.Language.Parser]::ParseInput($line, [ref]$null, [ref]$errors)
    $nodes = $tree.FindAll({ $true }, $true)
    $names = $nodes.Where{ $_.GetType().Name -eq 'CommandAst' }.ForEach{ $_.GetCommandName() }
    $others = $nodes.Where{ $_.GetType().Name -replace 'Ast$' -notin $plain -and $_.Extent.Text -ne '$null' }
    $found = @($names) + $others.ForEach{ "<$_>" }
    $errors ? 'null' : (ConvertTo-Json -Compress -EscapeHandling EscapeNonAscii $found)
}
"""


@pytest.mark.slow
def test_powershell_finds_the_same_commands_in_each_line_that_is_believed(project):
    requires("pwsh")
    choose, believed = random.Random(1), {}
    while len(believed) < 3000:
        pieces = choose.choices(PIECES, k=choose.randint(1, 7))
        line = choose.choice(["a ", "git ", ""]) + "".join(piece + choose.choice(["", " ", " "]) for piece in pieces)
        if not (analysis := analyse(line, powershell=True)).doubt:
            believed[line] = [command.words[0] for command in analysis.commands]

    env = project.env | {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"}
    argv = ["pwsh", "-NoProfile", "-NonInteractive", "-Command", PARSE]
    output = subprocess.check_output(argv, input=json.dumps(list(believed)), text=True, env=env)

    parsed = dict(zip(believed, map(json.loads, output.splitlines()), strict=True))
    assert sum(names is not None and len(names) > 1 for names in parsed.values()) > 100
    assert {line: names for line, names in parsed.items() if names not in (None, believed[line])} == {}
