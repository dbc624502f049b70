"""Whatever commands do, the next one sees what it would in a plain folder, and applying gives the same files."""

import os
import random
import re
import shutil

import pytest

#: These three turn folders into files and back. ACP_TESTS_DRAFT_SEEDS=N tries the first N instead.
SEEDS = range(int(os.environ.get("ACP_TESTS_DRAFT_SEEDS", "0"))) or (2, 8, 9)
NAMES = ["app.py", "src", "src/lib.txt", "src/deep", "src/deep/more.txt", "src/a.log", "new", "new/b", "out", "out/c"]
STEPS = [
    "echo {n} >> {a}",
    "mkdir -p {a}",
    "rm -rf {a}",
    "rm -rf {a}/*",
    "rm -rf {a}; mkdir {a}; echo {n} > {a}/b",
    "rm -rf {a}; echo {n} > {a}",
    "test -e {b} || mv {a} {b}",
    "rm -rf {a}; ln -s nowhere {a}",
    "test -f {a} && chmod +x {a}",
    "test -f {a} && sed -i s/$/{n}/ {a}",
]
LIST = (
    r"echo listing; find . -name .git -prune -o ! -type d -printf '%p %y %m %l\n' | sort; "
    "find . -name .git -prune -o -type f -print | sort | xargs cksum; echo end"
)


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
async def test_a_draft_matches_a_plain_folder(bench, seed):
    chance, plain, story = random.Random(seed), bench.project.scratch / "plain", []
    bench.by_hand("mkdir out; echo 0 | tee out/c src/a.log")
    shutil.copytree(bench.project.root, plain)
    await bench.open()
    before = bench.state()

    for number in range(12):
        steps = [
            step.format(n=number, a=chance.choice(NAMES), b=chance.choice(NAMES)) for step in chance.sample(STEPS, 3)
        ]
        story.append("; ".join(steps))
        line = f"exec 2>/dev/null; {LIST}; {story[-1]}"
        seen = re.search(r"listing\n.*\nend", await bench.run(line), re.DOTALL)[0]
        assert seen == bench.by_hand(line, plain).strip(), "\n".join(story)

    assert bench.state() == before
    await bench.editor.prompt("/apply")
    # The user's ignored files are never deleted, so a folder that holds one cannot give way to a file.
    report = bench.editor.said.partition("stay in the draft")[2]
    left = re.findall(r"^- `(.*?)`", report, re.MULTILINE)
    assert set(left) <= {"src", "out"}, "\n".join([*story, report])
    aside = " ".join(f"':!{name}'" for name in ["out", "src/a.log", *left])
    files = f"git add -A; git ls-files --stage -- {aside}"
    assert bench.by_hand(files) == bench.by_hand(files, plain), "\n".join([*story, report])
