"""The ways in which editors differ.

ZED follows Zed 0.226, and CODECOMPANION and AVANTE those Neovim plug-ins of August 2026, as observed. JETBRAINS follows
public reports.
"""

import math
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Manner:
    name: str  # if empty, it sends no `clientInfo`
    files: bool = True
    terminal: bool = False
    saves_on_write: bool = True
    writes_as_difference: bool = False
    missing_reads_as_empty: bool = False
    keeps_deleted_files: bool = False
    # A read gives the disk. A write replaces an open buffer whole, adds a newline and saves.
    reads_the_disk: bool = False
    # A read of an open buffer lacks the last newline. A write goes to the disk as given, makes no folder, and is
    # answered only if the buffer can reload.
    writes_the_disk: bool = False
    # Seconds before a clean buffer follows the disk. A real Zed takes about 0.1; set `buffers.reload_lag` to see that.
    reload_lag: float = 0.0
    meta: dict = field(default_factory=dict)
    extra_frame_keys: dict = field(default_factory=dict)

    @property
    def capabilities(self):
        offered = {"fs": {"readTextFile": self.files, "writeTextFile": self.files}, "terminal": self.terminal}
        return offered | ({"_meta": self.meta} if self.meta else {})


ZED = Manner(
    "zed",
    terminal=True,
    writes_as_difference=True,
    missing_reads_as_empty=True,
    keeps_deleted_files=True,
    meta={"terminal_output": True, "terminal-auth": True},
)
HOLDING = Manner("holding", saves_on_write=False, keeps_deleted_files=True, reload_lag=math.inf)
JETBRAINS = Manner("JetBrains.WebStorm", extra_frame_keys={"type": "com.agentclientprotocol.rpc.JsonRpcMessage"})
BARE = Manner("bare", files=False)
CODECOMPANION = Manner("CodeCompanion.nvim", reads_the_disk=True, missing_reads_as_empty=True, keeps_deleted_files=True)
AVANTE = Manner("", writes_the_disk=True, keeps_deleted_files=True)
