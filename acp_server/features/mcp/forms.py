"""A server's request that the user fill in a form."""

import mcp_types as types
from pydantic import ValidationError

from acp_server.agent.user import NoAnswerError, User


async def fill_form(user: User | None, server: str, params: types.ElicitRequestParams) -> types.ElicitResult:
    """A field that the editor leaves out gets its default."""
    if not (user and isinstance(params, types.ElicitRequestFormParams)):
        return types.ElicitResult(action="decline")
    schema = {key: value for key, value in params.requested_schema.items() if key != "$schema"}
    try:
        values = await user.fill(f"The MCP server {server} asks: {params.message}", schema)
        if values is None:
            return types.ElicitResult(action="decline")
        fields = schema["properties"] if isinstance(schema.get("properties"), dict) else {}
        defaults = {name: field.get("default") for name, field in fields.items() if isinstance(field, dict)}
        content = {name: value for part in (defaults, values) for name, value in part.items() if value is not None}
        return types.ElicitResult(action="accept", content=content)
    except (NoAnswerError, ValidationError):
        return types.ElicitResult(action="cancel")
