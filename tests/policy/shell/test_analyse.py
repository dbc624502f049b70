import pytest

from acp_server.policy.shell import analyse

COMMIT = "git commit -m \"$(cat <<'EOF'\nDon't `rm` it (yet)\n\nCosts $(5).\nEOF\n)\""


@pytest.mark.parametrize(
    ("line", "texts"),
    [
        ("", []),
        ("git status && git diff | head -n 5; ls & wait", ["git status", "git diff", "head -n 5", "ls", "wait"]),
        ("CI=true pytest  -q 2>&1 tests \\\n  -x # again", ["CI=true pytest -q tests -x"]),
        ("a\n\n(b; { c; })\n", ["a", "b", "c"]),
        ('echo "$(a) $(b)" `c` <(d)', ['echo "$(a) $(b)" `c` <(d)', "a", "b", "c", "d"]),
        ("x=$(a)", ["x=$(a)", "a"]),
        (COMMIT, [COMMIT, "cat"]),
        ("cat >f <<'EOF'\n$(a) `b`\nEOF\nc", ["cat", "c"]),
        ("python3 - <<'PY'\nimport os\n\n    print(1 << 2)\nPY", ["python3 -"]),
        ("cat <<EOF | b\nfor $USER: $(a)\nEOF", ["cat", "b", "a"]),
        ('for f in *.py; do wc -l "${f%.py}"; done', ['wc -l "${f%.py}"']),
        ('if [ -f "$x" ]; then a; else b; fi', ['[ -f "$x" ]', "a", "b"]),
        ('while IFS= read -r row; do echo "$row"; done', ["IFS= read -r row", 'echo "$row"']),
        ("set -euo pipefail; export A=1", ["set -euo pipefail", "export A=1"]),
        (r"""grep -E "^a$|b\." 'é $(x)' HEAD@{1} ~/x""", [r"""grep -E "^a$|b\." 'é $(x)' HEAD@{1} ~/x"""]),
        (r"find . \( -name '*.c' \) -exec wc {} \;", [r"find . \( -name '*.c' \) -exec wc {} \;"]),
        ('i=0; for n in 1 {2..4}; do i=$((i + $n)); a "$((i*2))"; done', ["i=0", "i=$((i + $n))", 'a "$((i*2))"']),
        ('[[ -f a && ! -d b || -z "$c" ]] && d', ['[[ -f a && ! -d b || -z "$c" ]]', "d"]),
        ('case "$(a)" in\n  x|y*) b;;\n  (*.py) c; d ;&\n  *) ;;\nesac', ["a", "b", "c", "d"]),
        (" && ".join(["a"] * 200), ["a"] * 200),
    ],
)
def test_everyday_lines_are_taken_apart_without_doubt(line, texts):
    analysis = analyse(line)

    assert analysis.doubt is None
    assert [command.text for command in analysis.commands] == texts


def test_words_and_assignments_are_unquoted():
    (command,) = analyse(r"""A='1 2' g"i"t 'a b' c\ d "e\"f" $'\x67\n' "$HOME" """).commands

    assert command.assignments == ("A=1 2",)
    assert command.words == ("git", "a b", "c d", 'e"f', "g\n", "$HOME")


@pytest.mark.parametrize(
    ("line", "redirects"),
    [
        ("a >f; b >>f; c <f; d &>f; e >&f; >f", [True] * 6),
        ("a 2>/dev/null; b 2>&1; c >&2; d <<<x; e >&-", [False] * 5),
        ("a && b | c >f", [False, False, True]),
        ("a; { b; c; } >f", [False, True, True]),
        ("a $(b) >f", [True, False]),
        ("a <<E >f\nx\nE", [True]),
    ],
)
def test_a_redirection_to_a_file_belongs_to_its_command(line, redirects):
    assert [command.redirects for command in analyse(line).commands] == redirects


def test_substitutions_are_noted_unless_quoted():
    assert all(analyse(line).substitutes for line in ["a $(b)", "a `b`", "a <(b)", "sh -c 'a $(b)'", COMMIT])
    assert not any(analyse(line).substitutes for line in ["a '$(b)'", "a $x $((1+2))", "(a)"])


@pytest.mark.parametrize(
    "line",
    [
        *["r'm' \"-rf\" x", "\\rm -rf x", "$'\\162m' -rf x", "/bin/rm -rf x", "A=1 rm -rf x", "rm >f -rf x"],
        *["sudo -Eu root env -u A B=1 a-b=2 rm -rf x", "timeout -s KILL 5 nice -n1 rm -rf x", "xargs -I {} rm -rf x"],
        *["command -p rm -rf x", "time rm -rf x", "env -S 'rm -rf' x", "find . -exec rm -rf x \\;"],
        *["eval 'rm -rf' x", "bash -o pipefail -lc 'a; sh -c \"rm -rf x\"'", "trap 'rm -rf x' EXIT"],
        *["r\\\nm -rf x", "a ${u:-`rm -rf x`}", "cat <<E\n`rm -rf x`\nE", "f() { rm -rf x; }", "rm -rf x\n'"],
        *["a | b | c\nrm -rf x >f", "case a in *) rm -rf x;; esac", "sh -e ./rm -rf x", "su me -c 'rm -rf x'"],
    ],
)
def test_a_disguised_command_is_seen_in_its_plain_form(line):
    assert "rm -rf x" in [form for command in analyse(line).commands for form in command.disguises]


@pytest.mark.parametrize("line", ["echo rm -rf x", "command -v rm", "git commit -m 'a; rm -rf x'", "a <<'E'\nrm x\nE"])
def test_a_mention_is_no_disguise(line):
    assert not [form for command in analyse(line).commands for form in command.disguises if form.startswith("rm")]


@pytest.mark.parametrize(
    ("cause", "lines"),
    [
        ("computed", ["$x a", '"$(a)" b', "r{m,n}", "/bin/r?", "env $x", 'bash -c "$x"', "eval $x"]),
        ("changes what runs", ["PATH=. a", "LD_PRELOAD=x a", "export PATH=.", "env GIT_SSH=x git", "PATH+=:."]),
        ("changes what runs", ["for PATH in .; do a; done", "read PATH", "RANDOM=$x"]),
        ("as code", ["printf -v 'a[$(b)]' x", "[ -v 'a[$(b)]' ]", "[[ $x -eq 1 ]]", "let x", "alias a=b"]),
        ("not analysed", ["a $((X))", "a ${!x}", "a ${x@P}", "a ${x:-$(b)}", "f() { a; }", "ec\\\nho", "a\rb"]),
        ("not analysed", ["a <<E\n`b`\nE", "a <<'E'\n E\nb\nE", "a `b \\`c\\``", "a {PATH}>/dev/null"]),
        ("arithmetic", ["i=$(a); b $((i))", "read i; a $((i))", "for i in *; do a $((i)); done", "i=j; a $(($i))"]),
        ("arithmetic", ["env i=x sh -c 'a $((i))'", "for i; do a $((i)); done", "export i+=x; a $((i))"]),
        ("not analysed", ["[ a && b ]", "[[ a &&-v b ]]", "a $((_))", "case a in ${!x}) b;; esac"]),
        ("of the characters", ["a|" * 49_000, ")" * 99_000, "a=(" * 33_000]),
        ("pieces", ["a;" * 49_000, "a " * 49_000]),
        ("not analysed", ["! (('$(a)'))"]),
        ("could not be read", ["a 'b", "a &&", "a $((b$i))", "$(" * 1000]),
        ("redirects", ["sh -c 'a >f'"]),
        ("NUL", ["a '\0'"]),
        ("longer than", ["a" * 100_001]),
        ("deep", ["( " * 70 + "a" + " )" * 70, "env " * 20 + "a"]),
        ("dollar signs", ["a <<E\n" + "$x " * 30_000 + "\nE"]),
    ],
)
def test_doubt_names_its_cause(cause, lines):
    doubts = {line[:40]: analyse(line).doubt for line in lines}

    assert not {line: doubt for line, doubt in doubts.items() if cause not in (doubt or "")}
