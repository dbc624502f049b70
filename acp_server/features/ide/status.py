"""What was found of the editor and its companion, or which step failed. For `/ide` and `doctor`."""

from acp_server import NAME
from ide_companion.detection import detect
from ide_companion.errors import CompanionError
from ide_companion.link import Link

_HOW_TO_GET_ONE = (
    f"Run `{NAME} setup zed --write` or `{NAME} setup neovim --write`, and open a file of this folder there. "
    "VS Code needs only the extension."
)


async def status(link: Link, client: str) -> dict[str, str]:
    """Rows of plain text."""
    connection = link.connection
    announcement = link.listing.announcement if connection and link.listing else None
    found = await detect(client, announcement.ide_info if announcement else None, link.env)
    rows = {"IDE": f"{found.ide.title}, from {found.evidence}" if found else client or "None found"}
    if not (connection and announcement):
        rows["Companion"] = "\n".join(["Not connected.", *link.why_not()])
        return rows | {"To get one": _HOW_TO_GET_ONE} if link.is_on else rows

    offers = {
        "open files": connection.has_context.is_set(),
        "unsaved text": connection.has_buffers,
        "edits": connection.can_edit,
        "saving": connection.can_save,
        "diagnostics": connection.has_diagnostics,
    }
    editor = announcement.ide_info and (announcement.ide_info.display_name or announcement.ide_info.name)
    rows["Companion"] = f"Connected to {editor or 'an editor'}, on port {announcement.port}"
    rows["Offers"] = ", ".join(name for name, offered in offers.items() if offered) or "nothing yet"
    if connection.has_buffers:
        try:
            rows["Unsaved files"] = str(len({name for it in link.connections for name in await it.dirty_buffers()}))
        except CompanionError as error:
            rows["Unsaved files"] = f"Unknown: {error}"
    return rows
