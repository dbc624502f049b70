"""Shell analysis, rules and checkers."""

import json

from tests.benchmarks.limits.trials import after, naming, trial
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


@trial("policy.checkers.external.TIMEOUT_SECONDS", waits=30)
async def slow_checker(bench, limit):
    said = await checked_by(bench, f"sleep {limit + 2}")
    after(limit, bench.slowest, "Denied")
    return naming(int(limit), said)


@trial("policy.checkers.external.MAX_OUTPUT_BYTES")
async def wordy_checker(bench, limit):
    return naming(limit, await checked_by(bench, f"head -c {limit} /dev/zero | tr '\\0' ' '"))


@trial("plugins.conseca.MAX_CALL_CHARACTERS")
async def conseca(bench, limit):
    bench.settings(security={"enableConseca": True})
    bench.model.aside(say(json.dumps({"rules": [{"tool": "write_file", "decision": "allow", "constraints": "Any."}]})))
    said = await bench.result(write("a.txt", "a" * limit))
    assert not bench.path("a.txt").exists()
    return naming(limit, said)
