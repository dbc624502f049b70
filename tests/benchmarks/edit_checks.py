"""How many seeded edits of real code are flagged before the write, and how long the checks take.

    python -m tests.benchmarks.edit_checks [--seed N] [--edits 40] [PROJECT ...]

Each project is copied, and its commonest language is edited through the real process. Every dialog is rejected. With no
project, it takes this repository's Python and TypeScript. The servers are those of `tests/support/language_servers.py`,
or on PATH. It fails if under nine in ten of the breaking edits are flagged, or any harmless one is.
"""

import argparse
import asyncio
import contextlib
import os
import random
import shutil
import statistics
import time
from pathlib import Path

import psutil

from acp_server.features.code.syntax.check import new_syntax_error
from tests.benchmarks.mutations import BREAKING, HARMLESS, Code
from tests.support.editor import ZED, Editor
from tests.support.gemini import Model, read, replace, together, write
from tests.support.language_servers import FOLDERS
from tests.support.project import Project

ROOT = Path(__file__).parents[2]
SYNTAX_LINES = 1500


async def propose(editor, model, mutation):
    """What the first dialog says besides its diff, and the wall and CPU seconds from the model's reply to it."""
    marks, count = [], len(editor.dialogs)

    def reply(request):
        marks.append((time.perf_counter(), cpu_seconds(editor)))
        return together(*(replace(*edit, allow_multiple=True) for edit in mutation.edits))

    def reject(request):
        marks.append((time.perf_counter(), cpu_seconds(editor)))
        return "reject_once"

    editor.answer = reject
    with unsaved(editor, mutation):
        model.will(*([read(mutation.unsaved)] if mutation.unsaved else []), reply)
        await editor.prompt("Go on.", timeout=120)
    content = editor.dialogs[count]["toolCall"]["content"]
    said = " ".join(block["content"]["text"] for block in content if block["type"] == "content")
    return said, [end - start for start, end in zip(*marks[:2], strict=True)]


def cpu_seconds(editor):
    """Of the agent and all that it has started. A busy machine changes this much less than the time on the clock."""
    total, agent = 0, psutil.Process(editor.process.pid)
    for process in [agent, *agent.children(recursive=True)]:
        with contextlib.suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])
    return total


@contextlib.contextmanager
def unsaved(editor, mutation):
    """The caller is saved without its calls, which are then only in its buffer."""
    if not mutation.unsaved:
        yield
        return
    text = editor.project.path(mutation.unsaved).read_text()
    editor.project.write(mutation.unsaved, "\n".join(line for line in text.split("\n") if mutation.name not in line))
    editor.open(mutation.unsaved)
    editor.discard(mutation.unsaved)
    editor.type(mutation.unsaved, text)
    yield
    editor.save(mutation.unsaved)


async def settle(editor, model, code):
    """Wait until the server has loaded the project, which it has once it flags a new file in time."""
    editor.answer, deadline = "reject_once", time.monotonic() + 120
    first = Path(code.functions[0].file)
    while time.monotonic() < deadline:
        model.will(read(str(first)), write(str(first.with_stem("warm_up")), code.language.unknown_name))
        await editor.prompt("Warm up.", timeout=120)
        if "Breaks" in str(editor.dialogs[-1]):
            return
        await asyncio.sleep(1)
    raise SystemExit(f"No language server answered for {code.language.name}. See `acp-server doctor`.")


def copy(source, target):
    """Installed packages are linked."""
    packages = (".venv", "node_modules")
    ignore = shutil.ignore_patterns(".git", ".*_cache", "__pycache__", *packages)
    shutil.copytree(source, target, dirs_exist_ok=True, symlinks=True, ignore=ignore)
    for name in packages:
        if (source / name).exists():
            (target / name).symlink_to(source / name)


async def run(source, code, mutations, *, with_server):
    with contextlib.closing(Model()) as model:
        project = Project(model.url)
        try:
            copy(source.resolve(), project.root)
            project.env["PATH"] = os.pathsep.join([FOLDERS, project.env["PATH"]])
            if with_server:
                project.env["ACP_SERVER_LANGUAGE_SERVERS"] = ",".join(code.language.servers)
            editor = await Editor.start(project, ZED)
            try:
                await editor.new_session()
                await (settle(editor, model, code) if with_server else propose(editor, model, mutations[0]))
                return [await propose(editor, model, mutation) for mutation in mutations]
            finally:
                await editor.close()
        finally:
            project.remove()


def time_syntax(code, chance):
    """In CPU time, on the file whose length is nearest to 1,500 lines."""
    name = min(code.texts, key=lambda name: abs(code.texts[name].count("\n") - SYNTAX_LINES))
    lines = code.texts[name].split("\n")
    calls = [number for number, line in enumerate(lines) if line.endswith((")", ");")) and "(" in line]
    for label, change in (("sound", "( "), ("broken", "((")):
        times = []
        for number in chance.choices(calls, k=50):
            after = "\n".join([*lines[:number], lines[number].replace("(", change, 1), *lines[number + 1 :]])
            start = time.thread_time()
            new_syntax_error(Path(name), code.texts[name], after)
            times.append(time.thread_time() - start)
        print(f"  syntax of a {label} edit, in {len(lines):,} lines: median {statistics.median(times) * 1000:.1f} ms")


async def measure(source, count, chance):
    """The numbers of breaking and of harmless edits that were flagged."""
    code = Code(source)
    print(f"{source}: {code.language.name}, {len(code.texts):,} files", flush=True)
    mutations = [code.mutation(kinds[n % len(kinds)], chance) for kinds in (BREAKING, HARMLESS) for n in range(count)]
    checked = await run(source, code, mutations, with_server=True)
    flagged = [
        f"`{each.breaks}" in said.partition("Breaks")[2] for each, (said, _) in zip(mutations, checked, strict=True)
    ]
    for number, mutation in enumerate(mutations):
        if flagged[number] != (number < count):
            verdict = "flagged" if flagged[number] else "missed"
            print(
                f"  {verdict}: {mutation.kind}, {mutation.name} in {mutation.edits[0][0]}. {checked[number][0][:300]!r}"
            )
    print(f"  flagged {sum(flagged[:count])} of {count} breaking, and {sum(flagged[count:])} of {count} harmless")
    plain = await run(source, code, mutations, with_server=False)
    for which, clock in enumerate(("on the clock", "of CPU")):
        added = [1000 * (slow[which] - quick[which]) for (_, slow), (_, quick) in zip(checked, plain, strict=True)]
        print(f"  the server adds, {clock}: median {statistics.median(added):.0f} ms, at most {max(added):.0f} ms")
    time_syntax(code, chance)
    return sum(flagged[:count]), sum(flagged[count:])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("projects", nargs="*", type=Path, default=[ROOT, ROOT / "ide_companion/vscode"])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--edits", type=int, default=40, help="of each sort, shared among the projects")
    arguments = parser.parse_args()
    count = -(-arguments.edits // len(arguments.projects))
    results = [asyncio.run(measure(source, count, random.Random(arguments.seed))) for source in arguments.projects]
    (breaking, harmless), total = map(sum, zip(*results, strict=True)), count * len(results)
    print(f"Flagged {breaking} of {total} breaking edits, and {harmless} of {total} harmless ones.")
    raise SystemExit(breaking < 0.9 * total or harmless > 0)


if __name__ == "__main__":
    main()
