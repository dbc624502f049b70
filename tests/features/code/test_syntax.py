"""Which edits the syntax check blames, and which it leaves alone."""

from pathlib import Path

import pytest

from acp_server.features.code.findings import Finding, added
from acp_server.features.code.syntax.check import new_syntax_error
from tests.support.gemini import read, replace, say, together, write

C = "#include <stdio.h>\n\nint f(int a) {\n    a = g(a);\n    return a;\n}\n"


@pytest.mark.parametrize(
    ("name", "text", "old", "new", "line"),
    [
        ("a.py", "def f():\n    return (1)\n", "(1)", "(1", 2),
        ("a.py", "x = 1\n\ndef f():\n    return 1\n", "    return", "return", 4),
        ("a.py", "class A:\n    x = 1\n\n    def f(self):\n        pass\n", "    def", "  def", 4),
        ("a.py", "def f[T](x: T):\n    return (x)\n", "(x)\n", "(x\n", 2),
        ("a.py", 'x = f"{a}"\n', '}"', "}", 1),
        ("A.JS", "function f() {\n  return g(1);\n}\n", "g(1)", "g(1", 2),
        ("a.ts", "interface A {\n  b: string;\n}\n", "string;", "= string;", 2),
        ("a.tsx", "const a = 1;\nconst b = <p>{a}</p>;\n", "{a}", "{a", 2),
        ("a.go", "package a\n\nfunc f() int {\n\treturn g(1)\n}\n", "g(1)", "g(1", 4),
        ("a.rs", "fn f() {\n    let a = 1;\n    g(a);\n}\n", "1;", "1", 2),
        ("A.java", "class A {\n  int a = 1;\n  int b;\n}\n", "1;", "1", 2),
        ("a.rb", "def f\n  g(1)\nend\n", "g(1)", "g(1", 2),
        ("a.sh", "if true; then\n  ls\nfi\n", "fi\n", "", 2),
        ("a.c", C, "g(a)", "g(a", 4),
        ("a.c", C, "return a;", "return a", 5),
        ("a.cpp", C, "}\n", "", 3),
        ("a.json", '{\n  "a": 1\n}\n', "1", "1,", 3),
        ("tsconfig.json", '{\n  // why\n  "a": 1,\n  "b": 2,\n}\n', "1,", "1", 4),
        ("a.ipynb", '{\n "cells": [{"source": ["x"]}]\n}\n', '"x"', '"print("x")"', 2),
        ("a.jsonl", '{"a": 1}\n{"a": 2}\n', "2}", "2", 2),
        ("a.toml", "[a]\nb = 1\n", "b = 1", "b = 1\nb = 2", 3),
        ("a.yml", "a:\n  b: 1\n  c: 2\n", "  c", " c", 3),
        ("a.py", "a = 1\nb = 2\nc = 3\nd = = 4\n", "a = 1", "a = 1 1", 1),
    ],
)
def test_a_new_error_is_found(name, text, old, new, line):
    assert new_syntax_error(Path("/p", name), text, text.replace(old, new)).line == line


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.py", "type A[T = int] = list[T]\n"),
        ("a.py", 'x = f"{a["b"]}" + t"{c}"\n'),
        ("a.py", "try:\n    pass\nexcept A, B:\n    pass\n"),
        ("a.py", "lazy import json\nx = '\\d'\n"),
        ("a.py", "# caf\udce9\n"),
        ("a.ts", 'export type * from "./b";\ninterface A<in out T> {}\n'),
        ("a.tsx", "const a = <p>Tom & Jerry</p>;\n"),
        ("a.js", "// @flow\nfunction f(a: number) {}\n"),
        ("a.go", "package a\n\nvar b = new(1 + 2)\n"),
        ("a.c", "BEGIN\nstatic int __init f(void) {\n    each(a, b) {\n        va_arg(c, int *);\n    }\n}\nEND\n"),
        ("a.c", "#if A\nint f(int a) {\n#else\nint f(void) {\n#endif\n    return '{';\n}\n"),
        ("tsconfig.base.json", '{\n  // why\n  "a": "//",\n}\n'),
        (".vscode/extensions.json", "/* why */ {}\n"),
        ("a.json5", "{a: 'b', /* why */}\n"),
        ("a.json", ""),
        ("a.json", "[" * 100_000),
        ("a.yaml", "a: !Ref b\n---\nc: &d [1]\n"),
        ("chart.yaml", "{{- if .Values.on }}\na: 1\n{{- end }}\n"),
        ("a.txt", "def ("),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_what_may_be_valid_is_not_blamed(name, text):
    assert new_syntax_error(Path("/p", name), None, text) is None


@pytest.mark.parametrize(
    ("name", "text", "old", "new"),
    [
        ("a.py", "a = 1\nb = = 2\n", "a = 1", "a = 1\n\nc = 3"),
        ("a.py", "a = = 1\nb = 2\nc = 2\nd = (\n", "= =", "="),
        ("a.go", "package a\nfunc f() { g( }\n", "package a\n", "package a\n\nvar b = 1\n"),
        ("data.json", '{\n  // why\n  "a": 1\n}\n', '"a": 1', '"a": 1, // and why'),
    ],
)
def test_an_error_that_was_there_is_not_blamed(name, text, old, new):
    assert new_syntax_error(Path("/p", name), text, text.replace(old, new)) is None


NIGHTLY = "fn f<F>(a: F)\nwhere\n    F: [const] Drop,\n{\n    g(a);\n}\n"


def test_in_a_file_that_the_grammar_cannot_read_only_brackets_are_judged():
    path, text = Path("/p/a.rs"), f"fn h() {{\n    g(1);\n}}\n\n{NIGHTLY}"

    assert new_syntax_error(path, NIGHTLY, f"{NIGHTLY}\n{NIGHTLY}") is None
    assert new_syntax_error(path, text, text.replace("g(1)", "g(1")).line == 2


def test_an_old_error_is_known_though_it_moves_or_is_worded_anew():
    def error(line, message):
        return Finding(Path("a"), line, message, "ty", "kind")

    old, new = [error(1, "bad"), error(2, "got A")], [error(1, "bad"), error(2, "bad"), error(3, "got B")]

    assert added(old, new, "x\ny\n", "w\nx\ny\n") == [error(1, "bad")]


async def test_the_card_the_result_and_the_turns_end_tell_of_a_syntax_error(project, model, editor):
    project.write("a.py", "def f():\r\n    return (1)\r\n")
    model.will(read("a.py"), replace("a.py", "(1)", "(1"), say("Done."), say("It stays."))

    await editor.prompt("Break it.")

    card = "Breaks `a.py:2`: syntax error: '(' was never closed"
    assert editor.dialogs[0]["toolCall"]["content"][-1]["content"]["text"] == card
    assert editor.cards[-1]["content"][-1]["content"]["text"] == card
    assert "- a.py:2: syntax error: '(' was never closed" in model.result
    assert editor.text("a.py").splitlines()[1] == "    return (1"
    assert [turn.text.count("Your edits left these errors") for turn in model.turns] == [0, 0, 0, 1]


async def test_the_edits_of_a_step_are_judged_together(project, model, wired):
    project.write("a.py", "x = [\n    1,\n]\n")
    model.will(together(replace("a.py", "[", "("), replace("a.py", "]", ")")))

    async with wired() as (user, prompt):
        await prompt()

    assert project.path("a.py").read_text() == "x = (\n    1,\n)\n"
    assert "Breaks" not in str(user.dialogs)
    assert "error" not in str(model.results)
    assert len(model.turns) == 2


async def test_a_syntax_error_is_not_put_down_to_the_steps_other_files(model, wired):
    model.will(together(write("a.json", "{"), write("b.json", "{}")))

    async with wired() as (user, prompt):
        await prompt()

    assert "Breaks `a.json:1`" in str(user.dialogs[0])
    assert "Together" not in str(user.dialogs)


async def test_an_edit_whose_other_half_is_rejected_is_reported(project, model, wired):
    project.write("a.py", "x = [\n    1,\n]\n")
    model.will(together(replace("a.py", "[", "("), replace("a.py", "]", ")")), replace("a.py", "(", "["))

    async with wired() as (user, prompt):
        user.answer = lambda card, options: "reject" if len(user.dialogs) == 2 else "allow"
        await prompt()

    assert "a.py:3: syntax error" in model.turns[1].text
    assert "Your edits left" not in model.turns[-1].text


async def test_what_the_user_breaks_after_a_mended_edit_is_not_left_to_the_model(project, model, wired):
    def user_types(request):
        project.write("a.py", "x = (2)\ny = (\n")
        return say("Done.")

    project.write("a.py", "x = (1)\n")
    model.will(replace("a.py", "(1)", "(2"), replace("a.py", "(2", "(2)"), user_types)

    async with wired() as (_, prompt):
        await prompt()

    assert "syntax error" in model.turns[1].results[0]
    assert len(model.turns) == 3


async def test_an_error_in_a_withheld_file_is_not_quoted(project, model, wired):
    project.write(".geminiignore", "a.toml\n")
    project.write("a.toml", "[otter]\nb = 1\n[c]\n")
    model.will(replace("a.toml", "b = 1\n[c]", "c = 1\n[c]\n[c]"), write("b.json", "{"))

    async with wired() as (_, prompt):
        await prompt()

    assert "a.toml:4: syntax error: not shown" in model.turns[1].results[0]
    assert "b.json:1" in model.result


@pytest.mark.parametrize(("value", "line"), [("(7", 701), ("(7,\n)", None)])
def test_a_long_file_with_no_blank_line_is_judged(value, line):
    before = "".join(f"value_{number} = {number}\n" for number in range(1500))

    found = new_syntax_error(Path("table.py"), before, before.replace("_700 = 700", f"_700 = {value}"))

    assert (found and found.line) == line
