"""Times the three-way merge of a 50,000-line file. Run it with `uv run python tests/benchmarks/merge.py`."""

import random
import statistics
import timeit

from acp_server.workspace.merge import Conflict, merge

LINES = 50_000
RUNS = 9


def main():
    rng = random.Random(0)
    # Two lines in five repeat, as in real code.
    base = [("", "}")[n % 5] if n % 5 < 2 else f"    value_{n} = compute({rng.random()})" for n in range(LINES)]
    for edits in (1, 10, 1000):
        places = rng.sample(range(2, LINES, 5), 2 * edits)
        texts = [edited(base, []), edited(base, places[:edits]), edited(base, places[edits:])]
        merged = merge(*texts)
        assert not isinstance(merged, Conflict)
        assert merged == edited(base, places)
        times = timeit.repeat(lambda texts=texts: merge(*texts), number=1, repeat=RUNS)
        print(
            f"{edits:>5} edits a side: median {statistics.median(times) * 1000:.0f} ms, best {min(times) * 1000:.0f} ms"
        )


def edited(base, places):
    lines = list(base)
    for place in places:
        lines[place] += f" # changed\n    added_{place}()"
    return "\n".join(lines)


if __name__ == "__main__":
    main()
