"""Where telemetry goes: a file, an OTLP collector or Google Cloud. Each transport is imported only if chosen."""

import os
import platform
import re
import sys
from collections.abc import Mapping
from dataclasses import field
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Any, cast
from urllib.parse import urlsplit

from opentelemetry.sdk.logs.export import ConsoleLogRecordExporter, LogRecordExporter
from opentelemetry.sdk.metrics.export import ConsoleMetricExporter, MetricExporter
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SpanExporter

from acp_server.base.network import BadProxyError, Network
from acp_server.base.private_files import open_privately
from acp_server.base.values import value_type
from acp_server.config.files import ConfigError
from acp_server.config.sections.telemetry import Telemetry

GOOGLE_URL = "https://telemetry.googleapis.com"
EXPORT_SECONDS = 5
_LOCAL_COLLECTOR = {"grpc": "http://localhost:4317", "http": "http://localhost:4318"}
_OWN_ROOTS = r"GRPC_DEFAULT_SSL_ROOTS_FILE_PATH|OTEL_.*(CERTIFICATE|CREDENTIAL_PROVIDER)"


@value_type
class Exporters:
    spans: SpanExporter
    events: LogRecordExporter
    metrics: MetricExporter
    resource: Mapping[str, str] = field(default_factory=dict)  # what the destination needs to be told


def exporters_for(settings: Telemetry, env: Mapping[str, str], root: Path, google_url: str = GOOGLE_URL) -> Exporters:
    """Blocks, but does not connect to the destination. Raises `ConfigError`."""
    headers = dict(settings.otlp_headers or {})
    if settings.outfile:
        return _to_file(root / os.path.expanduser(settings.outfile))
    if settings.use_cli_auth and settings.use_collector:
        raise ConfigError("`telemetry.useCliAuth` is for direct export. Turn it off, or `telemetry.useCollector`.")
    if settings.target == "gcp" and not settings.use_collector:
        return _to_google(google_url, headers, env)
    send = _over_grpc if settings.otlp_protocol == "grpc" else _over_http
    return send(collector_url(settings), headers, Network.of(env))


def collector_url(settings: Telemetry) -> str:
    """The base address, also where the user gave one signal's, or left out the scheme."""
    written = settings.otlp_endpoint.strip("\"'") or _LOCAL_COLLECTOR[settings.otlp_protocol]
    try:
        url = urlsplit(written if "://" in written else f"http://{written}")
        usable = url.scheme in ("http", "https") and url.hostname and url.port != 0 and " " not in written
    except ValueError:
        usable = False
    if not usable:
        raise ConfigError("`telemetry.otlpEndpoint` is not an address. Write it as `http://localhost:4317`.")
    if url.username or url.query:
        raise ConfigError("`telemetry.otlpEndpoint` holds a login or a query. Use `telemetry.otlpHeaders` for those.")
    path = url.path.rstrip("/").removesuffix("/v1/traces").removesuffix("/v1/logs").removesuffix("/v1/metrics")
    return f"{url.scheme}://{url.netloc}{path}"


class _Appender:
    """Opens the file for each record, so that sessions can share it and the user can delete it."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def write(self, text: str) -> None:
        with open(self._path, "ab", buffering=0, opener=open_privately) as file:
            file.write(text.encode())

    def flush(self) -> None:
        pass


def _to_file(path: Path) -> Exporters:
    def line(record: Any) -> str:
        return f"{record.to_json(indent=None)}\n"

    out = cast(IO[str], _Appender(path))
    try:
        if path.exists() and not path.is_file():  # a pipe would hang, and stdout carries the protocol
            raise ValueError("it is not a regular file")
        path.parent.mkdir(parents=True, exist_ok=True)
        out.write("")
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise ConfigError(f"{path} cannot be written: {cause}. Change `telemetry.outfile`.") from None
    return Exporters(
        ConsoleSpanExporter(out=out, formatter=line),
        ConsoleLogRecordExporter(out=out, formatter=line),
        ConsoleMetricExporter(out=out, formatter=line),
    )


def _over_grpc(url: str, headers: dict[str, str], network: Network) -> Exporters:
    if sys.platform == "win32" and platform.machine() == "ARM64" and not find_spec("grpc"):
        raise ConfigError("gRPC has no build for Windows on Arm. Set `telemetry.otlpProtocol` to `http`.")
    from opentelemetry.exporter.otlp.proto.grpc.log_exporter import OTLPLogExporter
    from opentelemetry.exporter.otlp.proto.grpc.metric_exporter import OTLPMetricExporter
    from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter

    options: dict[str, Any] = {"headers": headers, "timeout": EXPORT_SECONDS, **_channel_options(url, network)}
    return Exporters(
        OTLPSpanExporter(url, **options), OTLPLogExporter(url, **options), OTLPMetricExporter(url, **options)
    )


def _channel_options(url: str, network: Network) -> dict[str, Any]:
    """gRPC makes its own connections, so it is told the proxy and the roots that our clients would use."""
    import grpc

    from acp_server.base.certificates import as_pem

    parts, way_out = urlsplit(url), "Set `telemetry.otlpProtocol` to `http`, or add the collector to NO_PROXY."
    try:
        proxy = network.proxy_for("https", parts.hostname or "", parts.port)  # it always tunnels
        proxy = proxy or network.proxy_for(parts.scheme, parts.hostname or "", parts.port)
    except BadProxyError as error:
        raise ConfigError(str(error)) from None
    if proxy and proxy.scheme != "http":
        raise ConfigError(f"gRPC cannot use {proxy}, which is not a plain http one. {way_out}")
    options: dict[str, Any] = {
        "channel_options": (("grpc.http_proxy", proxy.url) if proxy else ("grpc.enable_http_proxy", 0),)
    }
    has_own_roots = any(re.fullmatch(_OWN_ROOTS, name) for name in os.environ)
    if parts.scheme == "https" and not has_own_roots:
        options["credentials"] = grpc.ssl_channel_credentials(as_pem(network) or None)
    return options


def _over_http(
    url: str, headers: dict[str, str], network: Network, credentials: object = None, project: str = ""
) -> Exporters:
    from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter
    from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter

    from acp_server.base.requests_session import requests_session

    session = partial(requests_session, network, credentials)
    options: dict[str, Any] = {"headers": headers, "timeout": EXPORT_SECONDS}
    return Exporters(
        OTLPSpanExporter(f"{url}/v1/traces", session=session(), **options),
        OTLPLogExporter(f"{url}/v1/logs", session=session(), **options),
        OTLPMetricExporter(f"{url}/v1/metrics", session=session(), **options),
        {"gcp.project_id": project} if project else {},
    )


def _to_google(url: str, headers: dict[str, str], env: Mapping[str, str]) -> Exporters:
    from google.auth.exceptions import GoogleAuthError

    from acp_server.base.google_auth import CLOUD_SCOPE, KEY_FILE, find_credentials

    project = (env.get("OTLP_GOOGLE_CLOUD_PROJECT") or env.get("GOOGLE_CLOUD_PROJECT") or "").strip()
    if not project:
        raise ConfigError("Google Cloud needs a project. Set OTLP_GOOGLE_CLOUD_PROJECT or GOOGLE_CLOUD_PROJECT.")
    network = Network.of(env)
    try:
        credentials, _ = find_credentials(env.get(KEY_FILE), network, [CLOUD_SCOPE])
    except GoogleAuthError as error:
        way_out = "Run `gcloud auth application-default login`."
        raise ConfigError(f"There are no usable Google credentials ({error}). {way_out}") from None
    return _over_http(url, headers, network, credentials, project)
