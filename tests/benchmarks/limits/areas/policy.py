"""Shell analysis, rules and checkers."""

import json
import subprocess

from tests.benchmarks.limits.trials import after, naming, saying, trial
from tests.support.gemini import say, shell, write
from tests.support.rules import USER, rule

DENY = rule("deny", toolName="run_shell_command", commandPrefix="rm")


async def unanalysed(bench, limit, line):
    """A line that cannot be analysed is denied wherever a rule might have denied it."""
    bench.write(USER, DENY)
    return naming(limit, await bench.result(shell(line)))


async def checked_by(bench, script):
    table = '[[safety_checker]]\ntoolName = "write_file"\n[safety_checker.checker]\ntype = "external"\nname = "guard"\n'
    bench.write(USER, table)
    bench.script("~/.gemini/checkers/guard", f"""{script}; echo '{{"decision": "allow"}}'""")
    said = await bench.result(write("a.txt", "a\n"))
    assert not bench.path("a.txt").exists()
    return said


async def dialog_for(bench, line):
    """The text of the line's dialog in the default mode, or nothing if it ran unasked."""
    editor = bench.editor or await bench.open(mode="default")
    known = len(editor.dialogs)
    await bench.result(shell(line))
    return "".join(map(json.dumps, editor.dialogs[known:]))


@trial("policy.looking.scope.MAX_FILES")
async def files_looked_at(bench, limit):
    bench.crowd("data", limit - limit // 1000)  # its folders count too
    assert not await dialog_for(bench, "grep -r needle data")
    bench.write("data/one-more", "")
    return naming(limit, await dialog_for(bench, "grep -r needle data"))


@trial("policy.looking.line.MAX_FOLDERS")
async def folders_looked_in(bench, limit):
    def moves(count):
        return "pwd; " + "".join(f"cd {bench.project.root}/{number}; " for number in range(count)) + "ls"

    assert not await dialog_for(bench, moves(limit - 1))  # the first folder counts too
    return saying(await dialog_for(bench, moves(limit)), "not clear which folder")


@trial("policy.looking.git.MAX_REPOSITORIES")
async def submodules(bench, limit):
    def git(*words):
        subprocess.run(["git", *words], cwd=bench.project.root, env=bench.project.env, check=True, capture_output=True)

    def add(number):
        git("init", f"m{number}")
        git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},m{number}")

    bench.project.env["GEMINI_CLI_TRUST_WORKSPACE"] = "false"
    git("init")
    for number in range(1, limit):
        add(number)
    assert not await dialog_for(bench, "git status")
    add(limit)
    return naming(limit, await dialog_for(bench, "git status"), "not trusted")


@trial("policy.shell.line.MAX_LINE_CHARACTERS")
async def line(bench, limit):
    return await unanalysed(bench, limit, ":" * (limit + 1))


@trial("policy.shell.analysis.MAX_PIECES")
async def pieces(bench, limit):
    return await unanalysed(bench, limit, ":" + " a" * limit)


@trial("policy.shell.line.MAX_OPERATORS")
async def operators(bench, limit):
    return await unanalysed(bench, limit, ":|" * (limit + 1) + ":")


@trial("policy.shell.bash.MAX_NESTING")
async def nesting(bench, limit):
    return await unanalysed(bench, limit, "( " * (limit + 1) + ":" + " )" * (limit + 1))


@trial("policy.shell.line.MAX_WRAPPERS")
async def wrappers(bench, limit):
    return await unanalysed(bench, limit, "env " * (limit + 1) + "true")


@trial("policy.shell.line.MAX_DOLLARS_IN_A_ROW")
async def dollars(bench, limit):
    return await unanalysed(bench, limit, f": <<E\n{'$a' * (limit + 1)}\nE")


@trial("policy.rule_files.MAX_RULES")
async def rules(bench, limit):
    bench.write(USER, DENY * (limit + 1))
    return naming(limit, await bench.prompt())


@trial("policy.patterns.MAX_PATTERN_LENGTH")
async def pattern(bench, limit):
    bench.write(USER, rule("deny", toolName="glob", argsPattern="a" * (limit + 1)))
    return naming(limit, await bench.prompt())


@trial("policy.rules.MAX_PRIORITY")
async def priority(bench, limit):
    bench.write(USER, rule("deny", limit + 1, toolName="glob"))
    return naming(limit, await bench.prompt())


@trial("policy.external_checker.TIMEOUT_SECONDS", waits=30)
async def slow_checker(bench, limit):
    said = await checked_by(bench, f"sleep {limit + 2}")
    after(limit, bench.slowest, "Denied")
    return naming(int(limit), said)


@trial("policy.external_checker.MAX_OUTPUT_BYTES")
async def wordy_checker(bench, limit):
    return naming(limit, await checked_by(bench, f"head -c {limit} /dev/zero | tr '\\0' ' '"))


@trial("features.checkers.conseca.MAX_CALL_CHARACTERS")
async def conseca(bench, limit):
    bench.settings(security={"enableConseca": True})
    bench.model.aside(say(json.dumps({"rules": [{"tool": "write_file", "decision": "allow", "constraints": "Any."}]})))
    said = await bench.result(write("a.txt", "a" * limit))
    assert not bench.path("a.txt").exists()
    return naming(limit, said)
