from acp_server.workspace.ports import Buffer
from acp_server.workspace.workspace import Workspace


class Typist:
    """A companion whose user types a line just after the first read."""

    can_read = can_write = can_save = is_the_client = True
    copies_the_client = False

    def __init__(self):
        self.buffer, self.saves = Buffer("one\ntwo\n", 1, True), []

    async def read(self, path):
        buffer = self.buffer
        if buffer.version == 1:
            self.buffer = Buffer(buffer.text + "three\n", 2, True)
        return buffer

    async def save(self, path, version):
        self.saves.append(version)
        path.write_text(self.buffer.text)
        self.buffer = Buffer(self.buffer.text, version, False)
        return True


async def test_typing_during_a_save_is_saved_by_the_editor_and_no_older_text_is_put_on_disk(tmp_path):
    (path := tmp_path / "a.txt").write_text("one\n")
    typist = Typist()
    workspace = Workspace(tmp_path, None, companion=typist, reload_seconds=0)

    await workspace.writer.save(path)

    assert (path.read_text(), typist.saves) == ("one\ntwo\nthree\n", [2])
