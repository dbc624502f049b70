"""OTLP receivers on loopback, over HTTP and gRPC. They decode with the protocol's own protobuf definitions."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2 as logs
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2 as metrics
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as trace

from tests.support.waiting import until

GOOGLE_TOKEN = "made-up-access-token"
_SERVICES = {
    "traces": (trace, "TraceService", trace.ExportTraceServiceRequest),
    "logs": (logs, "LogsService", logs.ExportLogsServiceRequest),
    "metrics": (metrics, "MetricsService", metrics.ExportMetricsServiceRequest),
}


def values(attributes):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in attributes}


class Receiver:
    def __init__(self, protocol):
        self.protocol = protocol
        self.received = {signal: [] for signal in _SERVICES}
        self.headers = []
        port, self.close = self._serve_grpc() if protocol == "grpc" else self._serve_http()
        self.url = f"http://127.0.0.1:{port}"

    @property
    def settings(self):
        return {"enabled": True, "otlpEndpoint": self.url, "otlpProtocol": self.protocol}

    @property
    def spans(self):
        groups = [group for request in self.received["traces"] for group in request.resource_spans]
        return [span for group in groups for scope in group.scope_spans for span in scope.spans]

    def tree(self, parent=b""):
        """Each span's name, with its children if it has any, in the order begun."""
        level = sorted((s for s in self.spans if s.parent_span_id == parent), key=lambda s: s.start_time_unix_nano)
        return [(span.name, below) if (below := self.tree(span.span_id)) else span.name for span in level]

    def events(self, name):
        groups = [group for request in self.received["logs"] for group in request.resource_logs]
        records = [record for group in groups for scope in group.scope_logs for record in scope.log_records]
        return [values(record.attributes) for record in records if record.event_name == name]

    def total(self, name, **attributes):
        """Of a counter, as last exported."""
        every = self.received["metrics"][-1].resource_metrics[0].scope_metrics[0].metrics
        points = [point for metric in every if metric.name == name for point in metric.sum.data_points]
        return sum(point.as_int for point in points if attributes.items() <= values(point.attributes).items())

    async def has_all(self, spans):
        """Closing waits only briefly for the last exports. The events come in order, and end with this one."""
        await until(lambda: len(self.spans) >= spans and self.received["metrics"])
        await until(lambda: self.events("gemini_cli.conversation_finished"))

    @property
    def everything(self):
        return str(self.received)

    def _take(self, signal, data, headers):
        self.headers.append({name.lower(): value for name, value in headers})
        self.received[signal].append(_SERVICES[signal][2].FromString(data))
        return b""  # an empty response means that all was accepted

    def _serve_grpc(self):
        server = grpc.server(ThreadPoolExecutor(3))
        for signal, (module, service, _) in _SERVICES.items():
            export = grpc.unary_unary_rpc_method_handler(
                lambda data, context, signal=signal: self._take(signal, data, context.invocation_metadata())
            )
            name = module.DESCRIPTOR.services_by_name[service].full_name
            server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(name, {"Export": export})])
        port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        return port, lambda: server.stop(0).wait()

    def _serve_http(self):
        take = self._take

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                data = self.rfile.read(int(self.headers["Content-Length"]))
                if self.path == "/token":
                    body = json.dumps({"access_token": GOOGLE_TOKEN, "expires_in": 3600}).encode()
                else:
                    body = take(self.path.removeprefix("/v1/"), data, self.headers.items())
                self.send_response(200)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        return server.server_port, lambda: (server.shutdown(), server.server_close())
