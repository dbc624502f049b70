"""Reads both sides of each change that a rewind is to take back, from the log and from the kept files."""

import contextlib
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import anyio.to_thread

from acp_server.conversations.checkpoints import CommandEnded, FileChanged, FileSwapped, ShadowFile
from acp_server.conversations.entries import Entry
from acp_server.features.rewind.layers import Change, Layers
from acp_server.features.rewind.records import replay, unpack
from acp_server.features.rewind.shadow import Shadow
from acp_server.features.rewind.timeline import Span, in_doubt
from acp_server.workspace.versions import Transition, Version

#: One that is missing or damaged is left out.
Transitions = dict[Change, Transition]


async def transitions_of(entries: Sequence[Entry], span: Span, layers: Layers, shadow: Shadow) -> Transitions:
    places: dict[Path, set[int]] = {}
    for files in (layers.top, *(layer.beneath for layer in layers.moves)):
        for name, place in (change for changes in files.values() for change in changes):
            places.setdefault(name, set()).add(place)
    logged = await anyio.to_thread.run_sync(_from_the_log, entries, places)
    return logged | await _from_the_shadow(entries, span, shadow)


def _from_the_log(entries: Sequence[Entry], places: dict[Path, set[int]]) -> Transitions:
    found: Transitions = {}
    records: dict[Path, list[tuple[int, FileChanged]]] = {path: [] for path in places}
    for place, entry in enumerate(entries):
        if isinstance(entry, FileChanged) and entry.path in places:
            records[entry.path].append((place, entry))
        elif isinstance(entry, FileSwapped) and place in places.get(entry.path, ()):
            with contextlib.suppress(ValueError, zlib.error):
                found[entry.path, place] = Transition(unpack(entry.before), unpack(entry.after))
    for path, its_records in records.items():
        found |= {(path, place): change for place, change in replay(its_records, places[path])}
    doubts = in_doubt(entries)
    return {key: replace(change, in_doubt=True) if key[1] in doubts else change for key, change in found.items()}


async def _from_the_shadow(entries: Sequence[Entry], span: Span, shadow: Shadow) -> Transitions:
    commands = [(at, entry) for at in range(span.start, span.stop) if isinstance(entry := entries[at], CommandEnded)]
    changes = [(place, change) for place, command in commands for change in command.changes]
    versions: dict[ShadowFile | None, Version | None] = {None: None}
    files = (file for _, change in changes for file in (change.before, change.after) if file)
    versions.update((await shadow.versions(files)).items())
    return {
        (change.path, place): Transition(versions[change.before], versions[change.after])
        for place, change in changes
        if change.before in versions and change.after in versions
    }
