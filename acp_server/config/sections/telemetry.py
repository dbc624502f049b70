"""`telemetry`, and the variables that stand for its keys."""

import json
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal
from urllib.parse import unquote

from pydantic import BeforeValidator, StringConstraints

from acp_server.config.sections.base import Section, Trimmed

VARIABLES = {
    "GEMINI_TELEMETRY_ENABLED": "telemetry.enabled",
    "GEMINI_TELEMETRY_TRACES_ENABLED": "telemetry.traces",
    "GEMINI_TELEMETRY_TARGET": "telemetry.target",
    "GEMINI_TELEMETRY_OTLP_ENDPOINT": "telemetry.otlpEndpoint",
    "GEMINI_TELEMETRY_OTLP_PROTOCOL": "telemetry.otlpProtocol",
    "GEMINI_TELEMETRY_OTLP_HEADERS": "telemetry.otlpHeaders",
    "GEMINI_TELEMETRY_OUTFILE": "telemetry.outfile",
    "GEMINI_TELEMETRY_LOG_PROMPTS": "telemetry.logPrompts",
    "GEMINI_TELEMETRY_USE_COLLECTOR": "telemetry.useCollector",
    "GEMINI_TELEMETRY_USE_CLI_AUTH": "telemetry.useCliAuth",
}


def _as_headers(value: Any) -> Any:
    """An object, the JSON text of one, or `name=value` pairs between commas, percent-encoded where need be."""
    if not isinstance(value, str):
        return value
    if value.lstrip().startswith("{"):
        return json.loads(value)
    pairs = [pair.partition("=") for pair in value.split(",") if pair.strip()]
    if not all(equals and re.fullmatch(r"\s*[\w.-]+\s*", name) for name, equals, _ in pairs):
        raise ValueError("Write the headers as a JSON object, or as name=value,name=value")
    return {name: unquote(text) for name, _, text in pairs}


_Word = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
# gRPC takes only these characters, and names only in lower case.
_HeaderName = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True, pattern=r"^[A-Za-z0-9_.-]+$")]
_HeaderValue = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[ -~]*$")]


class Telemetry(Section):
    enabled: bool = False
    traces: bool = False
    target: Annotated[Literal["local", "gcp"], _Word] = "local"
    otlp_endpoint: Trimmed = ""
    otlp_protocol: Annotated[Literal["grpc", "http"], _Word] = "grpc"
    otlp_headers: Annotated[Mapping[_HeaderName, _HeaderValue] | None, BeforeValidator(_as_headers)] = None
    outfile: Trimmed = ""
    log_prompts: bool = False
    use_collector: bool = False
    use_cli_auth: bool = False
