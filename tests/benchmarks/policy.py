"""Times one decision over 1,000 rules. Run: uv run python tests/benchmarks/policy.py"""

import statistics
import timeit

from acp_server.policy.modes import Mode
from acp_server.policy.rule_files import parse_rules
from acp_server.policy.rulebook import Rulebook, RuleQuery
from acp_server.policy.rules import Caller, Tier
from acp_server.policy.shell import analyse

LINE = "tool999 --all | env tool500 x"
CONDITIONS = {"prefixes": 'commandPrefix = "tool{}"', "patterns": "commandRegex = 'tool{} (--all|x+)'"}


def median_ms(condition):
    text = "".join(f'[[rule]]\n{condition.format(n)}\ndecision = "allow"\npriority = {n}\n' for n in range(1000))
    rulebook = Rulebook(parse_rules(text, "rules.toml", Tier.USER).rules)
    assert len(rulebook.rules) == 1000

    def decide():
        rulebook.findings(RuleQuery(Caller("run_shell_command", Mode.DEFAULT), {"command": LINE}, analyse(LINE)))

    times = timeit.repeat(decide, number=1, repeat=500)
    return times[0] * 1000, statistics.median(times) * 1000


if __name__ == "__main__":
    for name, condition in CONDITIONS.items():
        first, median = median_ms(condition)
        print(f"1,000 {name}: {median:.2f} ms; the first decision, which builds the index, {first:.0f} ms")
