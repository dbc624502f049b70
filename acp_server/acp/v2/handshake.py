"""`initialize` in v2. Pure."""

from acp_server.acp import handshake
from acp_server.acp.handshake import Client
from acp_server.rpc.framing import Json

PROTOCOL_VERSION = 2


def client_in(request: Json) -> Client:
    """In v1's terms. No v2 client has files or terminals, and each takes notices and summaries."""
    said = Client(request.get("capabilities"))
    capabilities = {
        "auth": {"terminal": said.offers("auth", "terminal")},
        "elicitation": {"form": said.offers("elicitation", "form")},
        "session": {"notices": True, "compaction": True},
    }
    return Client(capabilities, request.get("info"))


def introduction(client: Client) -> Json:
    v1 = handshake.introduction(client)
    session: Json = {
        "prompt": {"image": {}, "audio": {}, "embeddedContext": {}},
        "mcp": {"stdio": {}, "http": {}},
        "delete": {},
        "additionalDirectories": {},
    }
    return {
        "protocolVersion": PROTOCOL_VERSION,
        "info": v1["agentInfo"],
        "capabilities": {"session": session},
        "authMethods": [{"methodId": method.pop("id"), "type": "agent", **method} for method in v1["authMethods"]],
    }
