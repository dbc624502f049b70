"""A prompt as front ends hand it over, and as the model gets it, with the files that it mentions."""

import os
import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from acp_server.agent.agent import Agent
from acp_server.agent.gate import MAX_CALLS_AT_ONCE, run_call
from acp_server.agent.plugin import Expansion
from acp_server.agent.tool import Result
from acp_server.base.file_uris import path_in
from acp_server.base.media import is_notebook_name
from acp_server.base.overlapping import overlapped
from acp_server.base.values import value_type
from acp_server.conversations.entries import Link
from acp_server.models.wire import Json, Part
from acp_server.workspace.encoding import normalise
from acp_server.workspace.numbering import numbered

MAX_MENTIONS = 50
_MENTION = re.compile(r'(?<![^\s(\[])@(?:"(?P<quoted>[^"\n]{1,1000})"|(?P<bare>(?:\\ |[^\s,;()\[\]{}"`]){1,1000}))')
_MENTIONED_LINES = re.compile(r"(?P<name>.+):(?P<first>\d{1,9})(?:-(?P<last>\d{1,9}))?")
_LINKED_LINES = re.compile(r"L(?P<first>\d{1,9})(?:[:-]L?(?P<last>\d{1,9}))?")


@value_type
class Media:
    mime_type: str
    data: str  # base64

    @property
    def part(self) -> Part:
        return {"inlineData": {"mimeType": self.mime_type, "data": self.data}}


@value_type
class Quoted:
    """Text that the editor embedded: a buffer, a selection, a page."""

    uri: str
    text: str


Piece = str | Media | Link | Quoted


@value_type
class _Mention:
    path: Path
    first: int | None = None
    last: int | None = None

    def label(self, agent: Agent) -> str:
        lines = f":{self.first}-{self.last}" if self.first else ""
        return agent.view.workspace.display(self.path) + lines


def shown(pieces: Sequence[Piece]) -> list[str | Link]:
    """What a replay shows of the prompt, apart from its media."""
    return [
        Link(piece.uri, piece.uri.rpartition("/")[2] or piece.uri) if isinstance(piece, Quoted) else piece
        for piece in pieces
        if not isinstance(piece, Media)
    ]


async def expand(agent: Agent, pieces: Sequence[Piece]) -> Expansion:
    """The user's words, and then what they refer to."""
    words, after_text = "", False
    attaching: list[Callable[[], Awaitable[Expansion]]] = []
    for piece in pieces:
        match piece:
            case str():
                runs_together = after_text and words[-1:].strip() and piece[:1].strip()
                words += f"\n{piece}" if runs_together else piece
                after_text = True
            case Media():
                attaching.append(partial(_attach_media, piece))
            case Link(uri) | Quoted(uri):
                mention = await _in_worktree(agent, _linked(uri), piece)
                label = mention.label(agent) if mention else uri
                words += f" @{label}" if words[-1:].strip() else f"@{label}"
                after_text = False
                attaching.append(partial(_attach, agent, piece, mention, label))
    typed = "\n".join(piece for piece in pieces if isinstance(piece, str))
    on_disk_first = sorted(dict.fromkeys(_mentions(agent, typed)), key=lambda found: not os.path.lexists(found.path))
    attaching += (partial(_attach_typed, agent, mention) for mention in on_disk_first[:MAX_MENTIONS])
    attached = sum(await overlapped(lambda attach: attach(), attaching, lambda: MAX_CALLS_AT_ONCE), Expansion())
    if left := sum(os.path.lexists(mention.path) for mention in on_disk_first[MAX_MENTIONS:]):
        agent.notice(f"Only the first {MAX_MENTIONS} mentioned files are attached, which leaves out {left:,}.")
    attached += Expansion(await agent.resources().mentioned(agent, typed))
    return Expansion([{"text": words}]) + attached if words.strip() else attached


async def _attach_media(media: Media) -> Expansion:
    return Expansion([media.part])


async def _attach_typed(agent: Agent, mention: _Mention) -> Expansion:
    """Most of what follows an @ is no file: a decorator, a package, a person."""
    result = await _look_at(agent, mention, approved=False)
    return (
        Expansion() if result.failed and not os.path.lexists(mention.path) else _attached(mention.label(agent), result)
    )


async def _in_worktree(agent: Agent, mention: _Mention | None, piece: Link | Quoted) -> _Mention | None:
    """The worktree's copy of a file of the user's checkout, if there is one and it has what the editor quoted."""
    folder, workspace = agent.editor_folder, agent.view.workspace
    if not (mention and folder and mention.path.is_relative_to(folder)) or mention.path.is_relative_to(workspace.root):
        return mention
    copy = replace(mention, path=workspace.root / mention.path.relative_to(folder))
    if isinstance(piece, Link):
        return copy if os.path.lexists(copy.path) else mention
    files = (await workspace.reader.snapshots([copy.path])).values()
    return copy if any(file.text and normalise(piece.text) in file.text for file in files) else mention


async def _attach(agent: Agent, piece: Link | Quoted, mention: _Mention | None, label: str) -> Expansion:
    # A piece of a secret file cannot be masked without the rest.
    if isinstance(piece, Link) or (mention and agent.view.workspace.secret_files.secrecy(mention.path, piece.text)):
        return _attached(label, await _look_at(agent, mention, approved=True)) if mention else Expansion()
    if mention and not mention.first and is_notebook_name(mention.path) and '"nbformat"' in piece.text:
        return _attached(label, await _look_at(agent, mention, approved=True))
    first = mention.first - 1 if mention and mention.first else None
    seen = await agent.view.shown_excerpt(mention.path, piece.text, first) if mention else ()
    if first is None and seen and (seen[0].lines is None or any(start == 0 for start, _ in seen[0].lines)):
        first = 0
    return _attached(label, Result(piece.text if first is None else numbered(piece.text, first + 1), seen=seen))


def _attached(label: str, result: Result) -> Expansion:
    return Expansion(attachment(label, result), result.seen)


def attachment(label: str, result: Result) -> list[Part]:
    text = result.text.removesuffix("\n")
    media = [Part(inlineData=blob) for blob in result.media]
    return [{"text": f"<attached name={label!r}>\n{text}\n</attached>"}, *media]


async def _look_at(agent: Agent, mention: _Mention, *, approved: bool) -> Result:
    name = agent.view.workspace.display(mention.path)
    if agent.view.workspace.tree.is_dir(mention.path):
        return await run_call(agent, "list_directory", {"dir_path": name}, quiet=True, approved=approved)
    lines: Json = {"start_line": mention.first, "end_line": mention.last} if mention.first else {}
    return await run_call(agent, "read_file", {"file_path": name, **lines}, quiet=True, approved=approved)


def _linked(uri: str) -> _Mention | None:
    path = path_in(uri)
    return _with_lines(Path(path), _LINKED_LINES.fullmatch(uri.partition("#")[2])) if path else None


def mentioned_names(text: str) -> Iterator[str]:
    """Whatever follows an @."""
    for found in _MENTION.finditer(text.replace("\0", " ")):
        yield found["quoted"] or found["bare"].replace("\\ ", " ").rstrip(".!?:'")


def mentioned_paths(agent: Agent, pieces: Sequence[str | Link]) -> Iterator[Path]:
    for piece in pieces:
        mentions = _mentions(agent, piece) if isinstance(piece, str) else filter(None, [_linked(piece.uri)])
        yield from (mention.path for mention in mentions)


def _mentions(agent: Agent, text: str) -> Iterator[_Mention]:
    workspace = agent.view.workspace
    for name in mentioned_names(text):
        lines = _MENTIONED_LINES.fullmatch(name)
        path = workspace.resolve(lines["name"] if lines else name or ".")
        if name and not workspace.objection(path) and (path.is_relative_to(workspace.root) or os.path.lexists(path)):
            yield _with_lines(path, lines)


def _with_lines(path: Path, lines: re.Match[str] | None) -> _Mention:
    return _Mention(path, int(lines["first"]), int(lines["last"] or lines["first"])) if lines else _Mention(path)
