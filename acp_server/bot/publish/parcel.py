"""What the Brain hands to `bot publish`: two files, and one digest over both."""

import hashlib
import hmac
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError

from acp_server.base.errors import ExplainedError
from acp_server.base.private_files import write_atomically
from acp_server.base.values import value_type
from acp_server.config.validation import explain

BRANCH_PREFIX = "acp-bot/"
MANIFEST_FILE = "proposal.json"
PATCH_FILE = "change.patch"
MAX_FILE_BYTES = 1_000_000
MAX_TEXT_LENGTH = 10_000

Title = Annotated[str, Field(pattern=r"^[^\x00-\x20][^\x00-\x1f]*$", max_length=120)]
Prose = Annotated[str, Field(pattern=r"^[^\x00]+$", max_length=MAX_TEXT_LENGTH)]


class RefusedError(ExplainedError):
    """Something that is never published."""


class _Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Change(_Strict):
    branch: Annotated[str, Field(pattern=f"^{BRANCH_PREFIX}[a-z0-9-]{{1,80}}$")]
    title: Title
    description: Prose


class Comment(_Strict):
    issue: PositiveInt
    comment: PositiveInt | None = None  # the one that it answers
    text: Prose


class Manifest(_Strict):
    repository: str
    change: Change | None = None
    reply: Comment | None = None


@value_type
class Parcel:
    manifest: Manifest
    patch: bytes = b""

    @property
    def texts(self) -> list[str]:
        """The words that would be published."""
        change, reply = self.manifest.change, self.manifest.reply
        return [*([change.title, change.description] if change else []), *([reply.text] if reply else [])]


def clear(folder: Path) -> None:
    """So that an earlier run's files cannot pass for this one's."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in (MANIFEST_FILE, PATCH_FILE):
        (folder / name).unlink(missing_ok=True)


def pack(parcel: Parcel, folder: Path) -> str:
    """Write the files, and give their digest."""
    manifest = f"{parcel.manifest.model_dump_json(indent=2)}\n".encode()
    write_atomically(folder / MANIFEST_FILE, manifest)
    if parcel.patch:
        write_atomically(folder / PATCH_FILE, parcel.patch)
    return _digest(manifest, parcel.patch)


def unpack(folder: Path, approved: str) -> Parcel:
    """Each file is read once, so what was checked is what is used."""
    manifest, patch = _read(folder / MANIFEST_FILE), _read(folder / PATCH_FILE)
    if not manifest:
        raise RefusedError(f"{folder} holds no {MANIFEST_FILE}. Name the folder that `bot brain --out` wrote.")
    if not hmac.compare_digest(_digest(manifest, patch).encode(), approved.strip().lower().encode(errors="replace")):
        raise RefusedError(f"{folder} differs from what was approved. Run `bot brain` again, and use its digest.")
    try:
        return Parcel(Manifest.model_validate_json(manifest), patch)
    except ValidationError as error:
        raise RefusedError(f"{folder / MANIFEST_FILE}: {explain(error)}.") from None


def _read(path: Path) -> bytes:
    if not path.is_file():
        return b""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise RefusedError(f"{path}: larger than the limit of {MAX_FILE_BYTES // 1_000_000} MB.")
    return path.read_bytes()


def _digest(*files: bytes) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(file).digest() for file in files)).hexdigest()
