"""The user's editor and project. It remembers each buffer and file, so that no change passes unseen."""

from collections import Counter

from acp_server.workspace.ports import Buffer, EditorError
from tests.simulation.drafts.oracle import NAMES, parse, render
from tests.simulation.editor import EDITORS
from tests.simulation.oracle import FaultError
from tests.support.buffers import Buffers, NeverAnsweredError, NotFoundError


class Desk:
    """Also the product's `EditorFiles`. Every file has a tab, which is closed when the file goes."""

    def __init__(self, root, name, moment):
        manner, has_companion = EDITORS[name]
        self.root, self.buffers, self.moment = root, Buffers(manner, root), moment
        self.can_read = self.can_write = manner.files and not manner.reads_the_disk
        self.may_trim = not manner.name
        self.companion = _Companion(self) if has_companion else None
        self.live = dict.fromkeys(NAMES)  # the user's texts, unsaved ones included
        self.saved = dict.fromkeys(NAMES)
        self.disk_writes = Counter()  # the user's, by name
        self.failure = None  # "read" or "write"
        self.may_write = False  # only an apply or a rewind may
        self._written = set()
        self._folders = set()

    def type(self, name, text):
        self.buffers.type(self.root / name, render(text))
        self.live[name] = text
        if not self.buffers.manner.files:
            self.save(name)

    def save(self, name):
        self.buffers.save(self.root / name)
        self.saved[name] = self.live[name]
        self.disk_writes[name] += 1

    def put(self, name, text):
        """Write or remove the file on disk, and drop any unsaved text."""
        if text is None:
            (self.root / name).unlink(missing_ok=True)
        else:
            (self.root / name).parent.mkdir(exist_ok=True)
            (self.root / name).write_text(render(text))
        self.saved[name] = text
        self.disk_writes[name] += 1
        self._load(name)
        self._folders = set(self._listing()).difference(NAMES)

    def check(self):
        """The buffers and the disk hold only what has been accounted for."""
        for name in NAMES:
            if self._on_disk(name) != render(self.saved[name]):
                raise FaultError("A draft changed the disk", f"{name} holds {self._on_disk(name)!r}")
            if self.live[name] and (text := self.buffers.text(self.root / name)) != render(self.live[name]):
                raise FaultError("A draft changed a buffer", f"{name} holds {text!r}")
        if (others := set(self._listing()).difference(NAMES)) != self._folders:
            raise FaultError("A draft changed the disk", f"the project has {sorted(others)}")

    def take_writes(self):
        """Bring `live` and `saved` up to date with what an apply or a rewind has done."""
        for name in NAMES:
            path, before, saved = self.root / name, self.saved[name], parse(name, self._on_disk(name))
            self.saved[name] = saved
            if name in self._written and (saved or not before):
                self.live[name] = parse(name, self.buffers.text(path))
                if before and saved not in (before, self.live[name]):
                    raise FaultError("The disk got another text than the buffer", name)
            elif saved != before and (before or not self.live[name]):  # or else a new buffer has got its file
                if saved and before and self.buffers.is_dirty(path):
                    raise FaultError("A write went to the disk under unsaved text", name)
                self._load(name)
        self._written.clear()
        self._folders = set(self._listing()).intersection(["lib"])

    async def read(self, path):
        self.begin_read()
        try:
            text = self.buffers.read(path)
        except NotFoundError:
            return None
        if self.buffers.is_open(path) and not self.has_tab(path):
            self.buffers.close(path)
        return text

    async def write(self, path, text):
        try:
            self.change(path, text, self.buffers.write)
        except NeverAnsweredError:
            raise FaultError("A write went to the disk under unsaved text") from None

    def has_tab(self, path):
        name = path.relative_to(self.root).as_posix()
        return bool(self.live.get(name)) or name in self._written

    def begin_read(self):
        self.moment("read")
        if self.failure == "read":
            raise EditorError("busy")

    def change(self, path, text, write):
        self.moment("write")
        if not self.may_write:
            raise FaultError("A draft changed a buffer", f"{path.name} was written")
        if self.failure == "write":
            raise EditorError("busy")
        self._written.add(path.relative_to(self.root).as_posix())
        path.parent.mkdir(exist_ok=True)  # as the ACP side does
        write(path, text)
        self.moment("written")

    def _load(self, name):
        self.live[name] = self.saved[name]
        if self.live[name]:
            self.buffers.open(self.root / name)
        elif self.buffers.is_open(self.root / name):
            self.buffers.close(self.root / name)

    def _on_disk(self, name):
        try:
            return (self.root / name).read_text()
        except FileNotFoundError:
            return None

    def _listing(self):
        return (path.relative_to(self.root).as_posix() for path in self.root.rglob("*"))


class _Companion:
    can_read = can_write = can_save = True
    is_the_client = copies_the_client = False

    def __init__(self, desk):
        self._desk, self._buffers = desk, desk.buffers

    async def dirty(self):
        return [path for name in NAMES if self._buffers.is_dirty(path := self._desk.root / name)]

    async def read(self, path):
        if not self._desk.has_tab(path):
            return None
        self._desk.begin_read()
        return Buffer(text := self._buffers.text(path), hash(text), self._buffers.is_dirty(path))

    async def write(self, path, version, text):
        if is_current := version == hash(self._buffers.text(path)):
            self._desk.change(path, text, self._buffers.type)
        return is_current

    async def save(self, path, version):
        if is_current := version == hash(self._buffers.text(path)):
            self._desk.change(path, None, lambda path, _: self._buffers.save(path))
        return is_current
