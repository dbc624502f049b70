from acp_server.workspace.edits import MAX_EARLY_MERGES
from tests.benchmarks.limits.trials import exactly, naming, nearly, saying, trial
from tests.support.editor import HOLDING
from tests.support.gemini import call, read, replace, shell
from tests.support.language_client import LanguageClient


async def read_all(bench, names):
    await bench.result(*(call("read_many_files", include=names[at : at + 100]) for at in range(0, len(names), 100)))


def asked_about(editor):
    return {params["path"].rpartition("/")[2] for params in editor.calls("fs/read_text_file")}


async def start_bridge(bench):
    process = await bench.project.start(*bench.project.command, "lsp", "--stdio", limit=2**30)
    bench.push_async_callback(process.wait)
    bench.callback(process.stdin.close)
    client = LanguageClient(bench.project, process.stdout, process.stdin.write)
    await client.introduce()
    return client


@trial("workspace.disk.MAX_TEXT_BYTES")
async def text_file(bench, limit):
    return naming(limit, await bench.result(read(bench.write("big.txt", "a" * (limit + 1)))))


@trial("workspace.unsaved.MAX_SUSPECTS")
async def conversation_files(bench, limit):
    editor, names = await bench.open(HOLDING), bench.files("{}.txt", limit + 1)
    await read_all(bench, names)
    for name in names:
        editor.type(name, "needle\n")
    said = await bench.result(call("grep_search", pattern="needle", total_max_matches=2 * limit))
    assert names[0] not in said
    return exactly(limit, sum(name in said for name in names), "searched as typed")


@trial("workspace.named_files.MAX_NAMED_FILES")
async def named_files(bench, limit):
    editor, names = await bench.open(HOLDING), bench.files("{}.txt", limit + 1)
    await bench.result(shell(f"true {' '.join(names)}"))
    return exactly(limit, len(asked_about(editor) & set(names)), "checked")


@trial("workspace.named_files.MAX_WORDS")
async def words(bench, limit):
    editor, (last, beyond) = await bench.open(HOLDING), bench.files("{}.txt", 2)
    await bench.result(shell(f"{'true ' * (limit - 1)}{last} {beyond}"))
    assert asked_about(editor) & {last, beyond} == {last}
    return f"Word {limit} was checked, and the next was not"


@trial("workspace.sources.MAX_HISTORIES")
async def histories(bench, limit):
    """Only the remembered text tells the tab of a deleted file from a file that was never saved."""
    editor, names = await bench.open(HOLDING), bench.files("{}.txt", limit + 1, "in the tab\n")
    await bench.result(read(names[0]), read(names[1]))  # reads of many files end in any order
    await read_all(bench, names[2:])

    async def read_once_deleted(name):
        editor.type(name, "in the tab\n")
        bench.project.path(name).unlink()
        return await bench.result(read(name))

    saying(await read_once_deleted(names[1]), "does not exist")
    return saying(await read_once_deleted(names[0]), "unsaved", "in the tab")


@trial("workspace.lookout.FILES_AT_A_PROMPT")
async def files_checked_for_typing(bench, limit):
    editor, names = await bench.open(HOLDING), bench.files("{}.txt", limit + 1)
    await read_all(bench, names)
    earlier = len(editor.calls("fs/read_text_file"))
    await bench.result(call("list_directory", dir_path="."))
    return exactly(limit, len({params["path"] for params in editor.calls("fs/read_text_file")[earlier:]}), "checked")


@trial("workspace.change_notices.MAX_DIFF_CHARACTERS")
async def long_diff(bench, limit):
    await bench.result(read(bench.write("a.txt", "old\n")))
    bench.write("a.txt", "a new line\n" * limit)
    await bench.result(call("list_directory", dir_path="."))
    diff, _, rest = bench.model.turns[-1].text.partition("the user changed it:\n")[2].partition("[For the rest")
    saying(rest, "read the file from line 1")
    return nearly(limit, len(diff), "characters")


@trial("workspace.edits.MAX_ATTEMPTS")
async def overtaken_write(bench, limit):
    bench.write("a.txt", "apples\npears\nplums\n")
    bridge = await start_bridge(bench)
    await bridge.open("a.txt")
    bridge.before_edit = lambda: bridge.insert("a.txt", 3, "more\n")
    said = await bench.result(read("a.txt"), replace("a.txt", "apples", "limes"))
    assert limit - MAX_EARLY_MERGES <= bridge.text("a.txt").count("more") <= limit  # an early merge counts as one
    saying(bridge.text("a.txt"), "apples")
    return saying(said, "keeps typing")
