"""The user's editor, and the truth about each file: which lines its buffer and the disk hold."""

import math
from dataclasses import dataclass, field, replace

from acp_server.workspace.ports import Buffer, EditorError
from tests.simulation import oracle
from tests.simulation.oracle import FaultError
from tests.simulation.texts import formatted, fresh, text_of
from tests.support import manners
from tests.support.buffers import Buffers, NeverAnsweredError, NotFoundError

#: By name: how the client behaves, and whether a companion is attached.
EDITORS = {
    "Zed": (manners.ZED, False),
    "Zed that never reloads": (replace(manners.ZED, reload_lag=math.inf), False),
    "Zed with the bridge": (manners.ZED, True),
    "an editor that neither saves nor reloads": (manners.HOLDING, False),
    "JetBrains": (manners.JETBRAINS, False),
    "VS Code": (replace(manners.HOLDING, reload_lag=0), True),
    "CodeCompanion with the bridge": (manners.CODECOMPANION, True),
    "avante with the bridge": (manners.AVANTE, True),
    "a client without files": (manners.BARE, False),
}


@dataclass
class File:
    """Each text is a tuple of lines, or None."""

    buffer: tuple | None = None  # which can outlive the file
    disk: tuple | None = None
    shared: tuple | None = None  # the last disk text that the buffer has taken into account
    forgotten: tuple | None = None  # `shared`, if a restart has lost the knowledge that the buffer is behind
    last_read_as_saved: str | None = None  # the text, if the product last found it both in the buffer and on disk
    undo: list = field(default_factory=list)

    @property
    def is_behind(self):
        return self.disk is not None and self.shared is not None and self.disk != self.shared

    @property
    def seems_typed(self):
        return self.is_behind and self.forgotten is self.shared


class Editor:
    """Also the product's `EditorFiles`. `moment` hears of each point at which something else could happen."""

    def __init__(self, root, name, formats, moment):
        manner, has_companion = EDITORS[name]
        self.root, self.manner, self.formats, self._moment = root, manner, formats, moment
        self.can_read = self.can_write = manner.files and not manner.reads_the_disk
        self.may_trim = not manner.name
        self.companion = Companion(self) if has_companion else None
        self.has_buffers = manner.files
        self.buffers = Buffers(manner, root)
        if formats:
            self.buffers.format_on_save = lambda text: text_of(formatted(fresh(text.splitlines())))
        self.files = {}
        self.once_saved = {}  # lines by their text, for when the product brings a saved version back
        self.failure = None  # "read", "write", or "save": the buffer changes, and then the write fails
        self.written = set()  # the names whose buffers the product has written

    def sees(self, name):
        """None if the file is gone, even where a tab still shows it."""
        file = self.files.get(name, File())
        return file.buffer if file.disk is not None or file.shared is None else None

    def versions(self, name):
        """What the agent may take for the user's text: with the changes that the buffer has yet to load, if it can."""
        if (seen := self.sees(name)) is None or not (file := self.files[name]).is_behind:
            return [seen]
        if text_of(seen) == text_of(file.shared):
            return [seen, file.disk] if file.seems_typed else [file.disk]
        change = file.shared, file.shared, file.disk, seen
        merged = [*sorted(oracle.outcomes(*change)), *sorted(oracle.excusable(*change))]
        return [seen, *merged] if file.seems_typed else [*merged, seen]

    def existing(self):
        return [name for name in sorted(self.files) if self.sees(name) is not None]

    def is_dirty(self, name):
        return self.buffers.is_dirty(self.root / name)

    def on_disk(self, name):
        try:
            return (self.root / name).read_text()
        except FileNotFoundError:
            return None

    def in_buffer(self, name):
        return self.buffers.text(self.root / name)

    def type(self, name, lines, *, undoable=True):
        file = self.files[name]
        file.undo += [file.buffer] * undoable
        file.buffer = lines
        self.buffers.type(self.root / name, text_of(lines))
        if not self.has_buffers:
            self.save(name)
        self._follow(name)

    def save(self, name):
        self.buffers.save(self.root / name)
        file = self.files[name]
        file.buffer = file.disk = file.shared = formatted(file.buffer) if self.formats else file.buffer

    def reload(self, name):
        self.buffers.open(self.root / name)
        file = self.files[name]
        file.undo += [file.buffer] if file.buffer not in (None, file.disk) else []
        file.buffer = file.shared = file.disk

    def close(self, name):
        if self.buffers.is_open(self.root / name):
            self.buffers.close(self.root / name)
        self.files[name] = File()
        self.written.discard(name)

    def put(self, name, lines):
        """Write or remove the file on disk, as another program would."""
        if lines is None:
            (self.root / name).unlink()
        else:
            (self.root / name).write_text(text_of(lines))
        self.disk_became(name, lines)

    def disk_became(self, name, lines):
        file = self.files.setdefault(name, File())
        is_unsaved, file.disk = self.is_dirty(name) or file.seems_typed, lines
        if lines is not None and file.buffer is None:
            self.reload(name)
        elif lines is not None:
            self._follow(name)
        elif file.buffer is not None and (is_unsaved or not self.manner.keeps_deleted_files):
            self.close(name)

    def became(self, name, lines):
        """The product has given the file these lines, through its buffer or on disk."""
        file = self.files.setdefault(name, File())
        is_written = name in self.written
        self.written.discard(name)
        if lines is None or not is_written:
            self.disk_became(name, lines)
            return
        file.undo += [file.buffer] if file.buffer is not None else []
        file.buffer = lines
        if (saved := self.on_disk(name)) == text_of(lines):
            file.disk = lines
        elif saved != text_of(file.disk):
            file.disk = self.once_saved.get(saved) or fresh(saved.splitlines())
        file.shared = file.disk

    def created(self, name, lines):
        """A new buffer's lines have been put on disk as well."""
        self.files[name].disk = self.files[name].shared = lines

    def now(self, name):
        """The file's text after the product has acted, and whether the product changed it."""
        text, before = self.on_disk(name), text_of(self.files.get(name, File()).disk)
        if name in self.written and (text is not None or before is None):
            return self.in_buffer(name), True
        return text, text != before

    def arrived(self, name, text, right):
        """`text`, unless the file came under an old tab that does not reload, and only the tab's text is right."""
        if text is None or not self.manner.reload_lag or self.sees(name) or not self.files.get(name, File()).buffer:
            return text
        texts = set(map(text_of, right()))
        if text in texts or self.in_buffer(name) not in texts:
            return text
        self.written.add(name)
        return self.in_buffer(name)

    def check(self):
        """Nothing has changed but what has been accounted for."""
        for name in sorted({*self.files, *(path.name for path in self.root.iterdir())}):
            file = self.files.get(name, File())
            if (text := self.on_disk(name)) != text_of(file.disk):
                raise FaultError("The disk changed unseen", f"{name} holds {text!r}")
            self.once_saved[text] = file.disk
            if file.buffer is not None and (text := self.in_buffer(name)) != text_of(file.buffer):
                if self.sees(name) is not None:
                    raise FaultError("A buffer changed unseen", f"{name} holds {text!r}")
                self.close(name)  # the tab showed a file on its way to another name
        self.written.clear()

    def _follow(self, name):
        file = self.files[name]
        if file.is_behind and not self.is_dirty(name) and not self.manner.reload_lag:
            self.reload(name)

    def begin_read(self, name):
        self._moment("read")
        if self.failure == "read":
            raise EditorError("busy")
        file = self.files.get(name, File())
        file.last_read_as_saved = text_of(file.buffer) if file.buffer == file.disk else None

    async def read(self, path):
        self.begin_read(path.name)
        try:
            text = self.buffers.read(path)
        except NotFoundError:
            return None
        is_held = self.files.get(path.name, File()).buffer is not None or path.name in self.written
        if self.buffers.is_open(path) and not is_held:
            self.buffers.close(path)
        return text

    async def write(self, path, text):
        try:
            self.change(path, text, self.buffers.write)
        except NeverAnsweredError:
            raise FaultError("A write went to the disk under unsaved text") from None

    def change(self, path, text, write):
        self._moment("write")
        if self.failure == "write":
            raise EditorError("busy")
        self.written.add(path.name)
        if self.failure == "save" and path.exists():
            self.buffers.type(path, text)
            raise EditorError("the disk is full")
        write(path, text)
        self._moment("written")


class Companion:
    """The product's `Companion`. It knows which buffers are unsaved, and its writes save nothing."""

    can_read = can_write = can_save = True
    is_the_client = copies_the_client = False

    def __init__(self, editor):
        self._editor = editor

    async def dirty(self):
        return [self._editor.root / name for name in self._editor.files if self._editor.is_dirty(name)]

    async def read(self, path):
        if self._editor.files.get(path.name, File()).buffer is None:
            return None
        self._editor.begin_read(path.name)
        text = self._editor.in_buffer(path.name)
        return Buffer(text, hash(text), self._editor.is_dirty(path.name))

    async def write(self, path, version, text):
        if is_current := version == hash(self._editor.in_buffer(path.name)):
            self._editor.change(path, text, self._editor.buffers.type)
        return is_current

    async def save(self, path, version):
        if is_current := version == hash(self._editor.in_buffer(path.name)):
            self._editor.save(path.name)
        return is_current
