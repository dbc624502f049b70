"""Telling from a command's output that the sandbox was probably in its way. Pure."""

import re

_READ_ONLY = r"(?i)read-only file system|\bEROFS\b"
_BUSY = r"(?i)resource busy|\bEBUSY\b"
# These have many other causes, so they count only when the command failed.
_REFUSED = r"(?i)permission denied|operation not permitted|\bEACCES\b|\bEPERM\b|could not (write|lock) config file"
_OFFLINE = (
    r"(?i)network is unreachable|(not|unable to) resolve|name resolution|name or service not known|dns error"
    r"|connection refused|(failed to|could ?n.t) connect|\b(ENETUNREACH|EAI_AGAIN|ENOTFOUND|ECONNREFUSED)\b"
)


def explain_denials(output: str, *, failed: bool, network: bool, overlaid: bool) -> list[str]:
    """Sentences for the model."""
    busy, read_only = re.search(_BUSY, output), re.search(_READ_ONLY, output)
    refused = failed and re.search(_REFUSED, output)
    notes = []
    if overlaid and busy:
        notes.append(
            "A file with unsaved changes cannot be renamed, replaced or removed by a command (sed -i, mv, rm). "
            "Change it with replace or write_file, or ask the user to save it."
        )
    if overlaid and read_only and ".git" in output:
        notes.append(
            "The repository is read-only while a command sees unsaved text, so that none of it gets committed. "
            "Run git directly, or ask the user to save."
        )
    elif read_only or refused or (busy and not overlaid):
        notes.append(
            "The sandbox probably blocked this. Commands can write only to the workspace, $TMPDIR and package caches, "
            "cannot change git's hooks and config or .gemini, and cannot read credentials. If the task needs it, run "
            "the command again with that one path in additional_permissions.fileSystem; the user will be asked."
        )
    if not network and (re.search(_OFFLINE, output) or refused):
        notes.append(
            "The sandbox has the network off. If the task needs it, run the command again with "
            "additional_permissions.network; the user will be asked."
        )
    return notes
