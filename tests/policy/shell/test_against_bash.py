"""Generated lines run in real bash, in a scratch folder, with nothing on PATH but recording stand-ins and wrappers.

SHELL_LINES and SHELL_SEED choose a longer or another run.
"""

import os
import random
import re
import shutil
import subprocess

import pytest

from acp_server.policy.shell import analyse

BASH = shutil.which("bash")
WRAPPERS = ["bash", "env", "nice", "timeout", "xargs"]
STAND_INS = [f"c{number}" for number in range(12)]

# Each capital in angle brackets is filled in: a <L>ine, a <C>ommand, a <N>ame, a <W>ord, or a whole line in <Q>uotes.
GRAMMAR = {
    "L": [
        *["<C>"] * 12,
        *["<C>; <L>", "<C> && <L>", "<C> || <L>", "<C> | <L>", "<C> |& <L>", "<C> & <L>", "<C>\n<L>", "! <C>"],
        *["(<L>)", "{ <L>; }", "{ <L>; } >f", "if <L>; then <L>; else <L>; fi", "for v in <W>; do <L>; done"],
        *["<C> # <W>\n<L>", "case <W> in *) <L>;; esac", "g() { <L>; }; g", "v=<W>; <L>", "v=<W>; <L>"],
        *["case <W> in <W>|x) <L>;& (<W>) <L>;; *) <L>\nesac", "[[ <W> && <W> || -n <W> ]] || <L>", "[ x && <C> ]"],
        *["v=<W>; <N> $((v+1))", 'v=1; <C>; <N> "$(($v*2))"', "for v in <W>; do <N> $((v)); done"],
        *["<C> <<E\n<W>\nE\n<L>", "<C> <<'E'\n<W>\nE\n<L>", "<C> <<-E\n\t<W>\n\tE\n<L>", "<C> <<E | <C>\n<W>\nE"],
        *["<C> <<E\n E\n'\nE\n<L>\n'", "<C> <<E\nEE\n#<W>\nE", "<C> <<E\nE\\\n\n<L>\nE", "<C> <<E && <C>\n<W>\nE"],
    ],
    "C": [
        *["<N>", "<N> <W>", "<N> <W> <W>"] * 6,
        *["v=<W> <N>", "<N> >f", "<N> 2>&1 <W>", "<N> ><W>", "<N> <<<<W>", ">/dev/null <N>", "<N> \\\n <W>"],
        *["env v=1 <N>", "env -u v <N>", "nice -n 1 <N>", "timeout -s INT 5 <N>", "xargs -n 1 <N>", "time <C>"],
        *["command <C>", "exec <N>", "eval <Q>", "eval <W>", "bash -c <Q>", "bash -ec <W>", "env -S <Q>", "<W>"],
        *["export v=<W>", "declare <W>", "unset <W>", "read <W>", "printf <W> <W> x", "let <W>", "trap <Q> EXIT"],
        *["[ <W> ]", "[ <W> <W> ]", "[ <W> = <W> ]", "[[ <W> == <W> ]]", "[[ <W> -eq 1 ]]", "RANDOM=<W>", "((<W>))"],
    ],
    "N": [*["@@"] * 12, "'@@'", '"@@"', "\\@@", "$'@@'", '$"@@"', "''@@", "../bin/@@", "{@@,x}", "${u:-@@}", "$v"],
    "W": [
        *[
            "x",
            "-",
            "-v",
            "@@",
            "'a b'",
            '"a b"',
            "$v",
            '"$v"',
            "${v}",
            "${u:-x}",
            "*",
            "{a,b}",
            "\\;",
            "#",
            "$((1+2))",
        ],
        *["$(<L>)", '"$(<L>)"', "`<C>`", '"`<C>`"', "<(<L>)", "<Q>", "<W><W>", '"a <W>"', "$'\\''", "\\<W>"] * 2,
        *["${u:-<W>}", '"${u:-<W>}"', "${v#<W>}", "${v/x/<W>}", "$((<W>))", "$[v]", "${!v}", "${v@P}", "${v:v}"],
        *["'a[$(@@)]'", "'$(@@)'", "`: \\`@@\\``", "\"$(<N> <<'E'\n<W>\nE\n)\"", "$\\\n(@@)", "x\\\n#<W>"],
    ],
}
NOISE = [*" \t\n\r\\'\"`$#;&|(){}[]<>!=", "\\\n", "\\ ", "\f", "\u00a0", "é"]


def could_write_elsewhere(line):
    """Noise can make any word the target of a redirection, which must never be a path."""
    return {">", "/"} <= set(line.replace(">/dev/null ", ""))


def generate(rng):
    names = iter(rng.sample(STAND_INS, len(STAND_INS)) * 100)

    def fill(symbol, depth):
        if symbol == "Q":
            return "'" + fill("L", depth + 1).replace("'", "'\\''") + "'"
        text = rng.choice(GRAMMAR[symbol]) if depth < 7 else "@@"
        text = re.sub("@@", lambda _: next(names), text)
        return re.sub("<([LCNWQ])>", lambda slot: fill(slot[1], depth + 1), text)

    line = fill("L", 0)
    for _ in range(rng.choice([0, 0, 1, 1, 2])):
        place = rng.randrange(len(line) + 1)
        line = line[:place] + rng.choice([*NOISE, ""]) + line[place + rng.randrange(2) :]
    return line


@pytest.fixture
def run(tmp_path):
    """Gives the stand-ins that a line ran, and whether it left a file."""
    programs, work = tmp_path / "bin", tmp_path / "work"
    programs.mkdir()
    for name in WRAPPERS:
        if found := shutil.which(name):
            (programs / name).symlink_to(found)
    for name in STAND_INS:
        (programs / name).write_text(f"#!/bin/sh\necho {name} >>'{tmp_path}/ran'\n")
        (programs / name).chmod(0o755)

    def run(line):
        work.mkdir()
        (tmp_path / "ran").write_text("")
        environment = {"PATH": str(programs), "HOME": str(work), "LC_ALL": "C.UTF-8"}
        # Reading the pipes to their end waits for background jobs too.
        subprocess.run(
            [BASH, "-c", "--", line], cwd=work, env=environment, input=b"", capture_output=True, timeout=20, check=False
        )
        wrote = any(work.iterdir())
        shutil.rmtree(work)
        return set((tmp_path / "ran").read_text().split()), wrote

    return run


@pytest.mark.skipif(not BASH or os.name != "posix", reason="needs bash")
def test_bash_runs_nothing_that_was_neither_reported_nor_doubted(run):
    rng = random.Random(os.environ.get("SHELL_SEED", "1"))
    wanted = int(os.environ.get("SHELL_LINES", "150"))
    generated = believed = effective = 0
    misses = []
    while believed < wanted:
        line = generate(rng)
        generated += 1
        analysis = analyse(line)
        if analysis.doubt or could_write_elsewhere(line):
            continue
        ran, wrote = run(line)
        believed += 1
        effective += bool(ran)
        reported = {form.split(" ")[0] for command in analysis.commands for form in command.disguises}
        if ran - reported or (wrote and not any(command.redirects for command in analysis.commands)):
            misses.append((line, ran - reported))

    print(f"{generated} lines generated, {believed} believed and run, {effective} ran a stand-in")
    assert not misses
    assert effective > wanted / 2
    assert believed > generated / 12, "doubting everything would pass too"
