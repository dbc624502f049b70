"""The parts of ACP's requests that we use. Unknown keys are ignored."""

from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, Field, StrictInt, ValidationError

from acp_server.config.validation import CamelModel, explain
from acp_server.models.access import EditorSignIn
from acp_server.models.credentials import Method
from acp_server.models.headers import checked
from acp_server.rpc.errors import Code, RpcError
from acp_server.rpc.framing import Json


def _absolute(path: Path) -> Path:
    if not path.is_absolute() or "\0" in str(path):
        raise ValueError("must be an absolute path")
    return path


AbsolutePath = Annotated[Path, AfterValidator(_absolute)]


class Initialize(CamelModel):
    protocol_version: StrictInt
    client_capabilities: Any = None
    client_info: Any = None


class _Gateway(CamelModel):
    base_url: str | None = None
    headers: dict[str, str] | None = None


class _SignInMeta(CamelModel):
    """As editors send it to Gemini CLI."""

    key: Any = Field(default=None, alias="api-key")
    gateway: _Gateway | None = None


class Authenticate(CamelModel):
    method_id: str
    meta: _SignInMeta | None = Field(default=None, alias="_meta")

    def handed(self) -> EditorSignIn:
        """Raises `ConfigError`."""
        meta = self.meta or _SignInMeta()
        key = meta.key.strip() if isinstance(meta.key, str) else ""
        if not (self.method_id == Method.GATEWAY and meta.gateway):
            return EditorSignIn(key or None)
        headers = checked((meta.gateway.headers or {}).items(), "The gateway's headers")
        return EditorSignIn(key or None, (meta.gateway.base_url or "").strip() or None, headers)


class NewSession(CamelModel):
    cwd: AbsolutePath
    additional_directories: list[AbsolutePath] | None = None
    mcp_servers: list[Any] | None = None

    def servers_by_name(self) -> Json:
        """In the shape of the `mcpServers` setting. A bad entry is left for the session to name, and costs no other."""
        servers = {}
        for number, entry in enumerate(self.mcp_servers or (), 1):
            fields = entry if isinstance(entry, dict) else {}
            known = {key: fields[key] for key in ("type", "command", "args", "url") if fields.get(key) is not None}
            pairs = {key: _by_name(fields[key]) for key in ("env", "headers") if fields.get(key)}
            servers[str(fields.get("name") or f"server-{number}")] = known | pairs
        return servers


def _by_name(pairs: Any) -> Any:
    try:
        return {pair["name"]: pair["value"] for pair in pairs}
    except (KeyError, TypeError):
        return pairs


class InSession(CamelModel):
    session_id: str


class SetTitle(InSession):
    title: str


class SetMode(InSession):
    mode_id: str


class SetModel(InSession):
    model_id: str


class SetConfigOption(InSession):
    config_id: str
    value: str


class Reopen(NewSession, InSession):
    pass


class ListSessions(CamelModel):
    cwd: AbsolutePath | None = None
    cursor: str | None = None


class TextBlock(CamelModel):
    type: Literal["text"]
    text: str


class MediaBlock(CamelModel):
    type: Literal["image", "audio"]
    mime_type: str
    data: str


class LinkBlock(CamelModel):
    type: Literal["resource_link"]
    uri: str
    name: str = ""


class Resource(CamelModel):
    uri: str
    text: str | None = None
    blob: str | None = None
    mime_type: str | None = None


class ResourceBlock(CamelModel):
    type: Literal["resource"]
    resource: Resource


ContentBlock = Annotated[TextBlock | MediaBlock | LinkBlock | ResourceBlock, Field(discriminator="type")]


class Prompt(InSession):
    prompt: list[ContentBlock]
    meta: Any = Field(default=None, alias="_meta")

    @property
    def is_retry(self) -> bool:
        return isinstance(self.meta, dict) and self.meta.get("acp-server/retry") is True


M = TypeVar("M", bound=CamelModel)


def parse(model: type[M], params: Json) -> M:
    try:
        return model.model_validate(params)
    except ValidationError as error:
        raise RpcError(Code.INVALID_PARAMS, f"Invalid params. {explain(error)}.") from None
