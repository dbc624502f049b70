"""A client of the language servers that the user already has. Start at `session.py`.

async with servers.asking(workspace, path, {path: proposed}) as server:
    errors = await server.errors([path])
"""
