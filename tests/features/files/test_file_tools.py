"""The tools that read and edit files, in process, on a real folder."""

import base64

import pytest

from acp_server.agent.tool import ToolError
from acp_server.base.display import Diff, Location
from acp_server.features.files.edit import REPLACE, WRITE_FILE
from acp_server.features.files.excerpt import MAX_CHARACTERS
from acp_server.features.files.read import READ_FILE
from acp_server.features.files.read_many import MAX_FILES, READ_MANY_FILES
from acp_server.workspace.errors import FileError, MissingFileError
from acp_server.workspace.seen import Seen
from acp_server.workspace.view import View
from acp_server.workspace.workspace import Workspace
from tests.support.inprocess import bare_context

PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
CODE = "def f():\n    a = 1\n    b = 2\n    c = 3\n    return a\n"


class Folder:
    def __init__(self, root):
        self.root = root
        self.seen = Seen()
        self.view = View(Workspace(root, None), self.seen)

    def put(self, name, content="text\n"):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path.resolve()

    async def call(self, tool, **args):
        invocation = tool.invoke(args, self.view)
        await invocation.prepare(bare_context())
        result = await invocation.run(bare_context())
        self.seen.show(result.seen)
        self.seen.confirm()
        return result

    async def read(self, name, **args):
        return (await self.call(READ_FILE, file_path=name, **args)).plain_text

    async def write(self, name, content):
        return await self.call(WRITE_FILE, file_path=name, content=content)

    async def replace(self, name, old, new, **args):
        return await self.call(REPLACE, file_path=name, old_string=old, new_string=new, **args)

    async def read_many(self, *include, **args):
        return await self.call(READ_MANY_FILES, include=list(include), **args)

    async def selected(self, *include, **args):
        lines = (await self.read_many(*include, **args)).text.split("\n")
        return [line[4:-4] for line in lines if line.startswith("--- ")]


@pytest.fixture
def folder(tmp_path):
    folder = Folder(tmp_path / "my [new] project")
    folder.root.mkdir()
    yield folder
    folder.view.workspace.close()


def numbered(count):
    return "".join(f"line {n}\n" for n in range(1, count + 1))


async def test_nulls_and_wait_for_previous_are_ignored_but_an_unknown_argument_is_named(folder):
    folder.put("a")
    assert await folder.read("a", start_line=None, wait_for_previous=True) == "text\n"
    with pytest.raises(ToolError, match=r"offset.*file_path, start_line, end_line"):
        await folder.read("a", offset=1)


@pytest.mark.parametrize(("mark", "codec"), [("", "utf-8"), ("\ufeff", "utf-8"), ("\ufeff", "utf-16-le")])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
async def test_a_file_reads_and_edits_alike_however_it_was_saved(folder, mark, codec, end):
    path = folder.put("a", f"{mark}é{end}b\x0cc{end}d".encode(codec))
    assert await folder.read("a") == "é\nb\x0cc\nd"
    assert await folder.read("a", start_line=3) == "[a: lines 3-3 of 3.]\nd"
    await folder.replace("a", "é\nb", "É\nB")
    assert path.read_bytes() == f"{mark}É{end}B\x0cc{end}d".encode(codec)


async def test_ranges(folder):
    folder.put("a", numbered(5))
    folder.put("empty", "")
    assert await folder.read("a", start_line=2, end_line=3) == "[a: lines 2-3 of 5.]\nline 2\nline 3\n"
    assert await folder.read("a", end_line=99) == numbered(5)
    assert await folder.read("empty") == "[empty is empty.]\n"
    with pytest.raises(ToolError, match="ends at line 5"):
        await folder.read("a", start_line=6)
    with pytest.raises(ToolError, match="ends before it starts"):
        await folder.read("a", start_line=3, end_line=2)


async def test_a_long_file_can_be_rewritten_only_once_every_page_is_read(folder):
    path = folder.put("a", numbered(2500))
    first = await folder.read("a")
    assert "start_line=2001" in first
    assert first.endswith("line 2000\n")
    with pytest.raises(FileError, match="not read"):
        await folder.write("a", "short")
    await folder.read("a", start_line=2001)
    await folder.write("a", "short")
    assert path.read_text() == "short"


async def test_a_cut_line_counts_as_unread_until_it_is_read_alone(folder):
    path = folder.put("a", f"first\n{'x' * 5000}\nlast\n")
    assert "line 2 has 3,000 more characters" in await folder.read("a")
    with pytest.raises(FileError, match="not read"):
        await folder.write("a", "short\n")
    assert "x" * 5000 in await folder.read("a", start_line=2, end_line=2)
    await folder.write("a", "short\n")
    assert path.read_text() == "short\n"


async def test_one_read_is_bounded_in_characters(folder):
    folder.put("wide", ("x" * 999 + "\n") * 1000)
    folder.put("minified", "x" * 1_000_000)
    assert "start_line=256" in await folder.read("wide")
    assert len(await folder.read("minified")) < MAX_CHARACTERS + 300


@pytest.mark.parametrize(
    ("name", "data", "mime"),
    [
        ("a.PNG", PNG, "image/png"),
        ("mislabelled.png", b"\xff\xd8\xff\xe0\0", "image/jpeg"),
        ("a.pdf", b"%PDF-1.7\n", "application/pdf"),
        ("a.wav", b"RIFF\n\0\0\0WAVEfmt ", "audio/wav"),
        ("a.mp3", b"ID3\x04\0", "audio/mp3"),
    ],
)
async def test_media_is_attached_with_the_type_of_its_content(folder, name, data, mime):
    folder.put(name, data)
    result = await folder.call(READ_FILE, file_path=name)
    assert result.media == [{"mimeType": mime, "data": base64.b64encode(data).decode()}]


async def test_a_text_file_with_a_media_name_is_read_as_text(folder):
    folder.put("pointer.png", "version 1\n")
    assert await folder.read("pointer.png") == "version 1\n"


async def test_a_file_in_geminiignore_is_neither_read_nor_quoted(folder):
    folder.put(".geminiignore", "secret*\n")
    folder.put("secret.txt", "key = 12345\n")
    with pytest.raises(ToolError, match=r"\.geminiignore"):
        await folder.read("secret.txt")
    assert "12345" not in (await folder.read_many("secret.txt", "*")).text
    with pytest.raises(FileError) as caught:
        await folder.replace("secret.txt", "key = 12000", "")
    assert "12345" not in f"{caught.value}{caught.value.excerpt}"


async def test_an_edit_shows_its_diff_and_line_before_it_changes_anything(folder):
    path = folder.put("a.py", CODE)
    invocation = REPLACE.invoke({"file_path": "a.py", "old_string": "2", "new_string": "5"}, folder.view)
    diff = Diff(path, CODE, CODE.replace("2", "5"))

    assert await invocation.prepare(bare_context()) == [diff]
    assert (invocation.title, invocation.locations) == ("Edit a.py", [Location(path, 3)])
    assert path.read_text() == CODE

    assert (await invocation.run(bare_context())).blocks == [diff]
    assert path.read_text() == diff.new


async def test_an_empty_old_string_creates_a_file_but_never_overwrites_one(folder):
    path = folder.root / "new" / "a.py"
    with pytest.raises(MissingFileError):
        await folder.replace("new/a.py", "x", "y")
    assert (await folder.replace("new/a.py", "", "x\n")).blocks == [Diff(path, None, "x\n")]
    with pytest.raises(FileError, match="has text"):
        await folder.replace("new/a.py", "", "y\n")
    with pytest.raises(ToolError, match="the same"):
        await folder.replace("new/a.py", "x", "x")
    assert path.read_text() == "x\n"


@pytest.mark.parametrize("line", ["# ... rest of the code ...", "// ... existing code ...", "/* Unchanged methods… */"])
async def test_a_placeholder_in_place_of_real_lines_is_refused(folder, line):
    path = folder.put("a.py", CODE)
    await folder.read("a.py")
    with pytest.raises(ToolError, match="take the place of real lines"):
        await folder.write("a.py", f"def f():\n    {line}\n    return a\n")
    assert path.read_text() == CODE


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.py", "def f():\n    ...\n"),
        ("a.py", "def f():\n    print('... rest of the code ...')\n"),
        ("a.py", "def f():\n    # The rest of the code waits for this...\n"),
        ("a.py", CODE + "# ... rest of the code ...\n"),
        ("a.md", "def f():\n    # ... rest of the code ...\n"),
    ],
)
async def test_text_that_only_resembles_a_placeholder_is_written(folder, name, content):
    path = folder.put(name, CODE)
    await folder.read(name)
    await folder.write(name, content)
    assert path.read_text() == content


async def test_read_many_takes_names_folders_and_globs(folder):
    for name in (
        "a.py",
        "src/b.py",
        "src/deep/c.py",
        "src/[id].tsx",
        "src/i.tsx",
        "dist/d.py",
        "out/e.py",
        "../far/f.py",
    ):
        folder.put(name)
    folder.put(".gitignore", "out/\n")
    everything = {"useDefaultExcludes": False, "file_filtering_options": {"respect_git_ignore": False}}

    assert await folder.selected("**/*.py", "a.py") == ["a.py", "src/b.py", "src/deep/c.py"]
    assert await folder.selected("src/**/*.py", exclude=["src/deep/**"]) == ["src/b.py"]
    assert await folder.selected("src", recursive=False, exclude=["*.tsx"]) == ["src/b.py"]
    assert await folder.selected("src/[id].tsx") == ["src/[id].tsx"]
    assert await folder.selected("{dist,out}/*.py") == []
    assert await folder.selected("{dist,out}/*.py", **everything) == ["dist/d.py", "out/e.py"]
    assert await folder.selected(f"{folder.root}/*.py") == ["a.py"]
    assert await folder.selected("../far/*.py") == [str(folder.root.parent / "far" / "f.py")]


async def test_read_many_tells_the_policy_of_every_file(folder):
    inside, outside = folder.put("a.py"), folder.put("../far/b.py")
    invocation = READ_MANY_FILES.invoke({"include": ["*.py", "../far/*"]}, folder.view)
    await invocation.prepare(bare_context())
    assert {inside, outside} <= set(invocation.paths)


async def test_read_many_says_what_it_skipped_and_attaches_media_only_on_request(folder):
    folder.put("a.txt")
    folder.put("b.bin", b"\0\1")
    folder.put("c.png", PNG)
    result = await folder.read_many(".", "gone.txt")
    assert (result.failed, result.media) == (False, [])
    assert all(name in result.text.partition("[Skipped:")[2] for name in ("b.bin", "c.png", "gone.txt"))
    assert len((await folder.read_many("*.{png,jpg}")).media) == 1
    assert (await folder.read_many("gone.txt")).failed


async def test_read_many_stops_at_its_limits_and_what_it_left_stays_unread(folder):
    for n in range(4):
        folder.put(f"big/{n}", ("x" * 99 + "\n") * 1000)
    for n in range(MAX_FILES + 1):
        folder.put(f"small/{n:03}")

    text = (await folder.read_many("big")).text
    assert len(text) < MAX_CHARACTERS + 300
    assert text.endswith("big/3]")
    assert (await folder.read_many("small")).text.endswith(f"these:\nsmall/{MAX_FILES}]")
    await folder.write("big/1", "")
    for name in ("big/2", "big/3"):
        with pytest.raises(FileError, match="not read"):
            await folder.write(name, "")
