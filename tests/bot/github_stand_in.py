"""GitHub's API on loopback. A test adds the routes that it needs; any other request gets GitHub's 404."""

import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from acp_server.github.client import GitHub

TOKEN = "token-of-the-stand-in"
REPOSITORY = "acme/widgets"


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: dict  # names in lower case
    body: object
    groups: tuple = ()  # of the route's pattern


@dataclass
class Reply:
    body: object = None  # bytes, or anything that JSON holds
    status: int = 200
    headers: dict = field(default_factory=dict)


class GitHubStandIn:
    """Use it in a `with`. `token=None` makes a host that asks for none, like the one that stores artifacts."""

    def __init__(self, token=TOKEN):
        self.token = token
        self.requests = []
        self.waits = []
        self._routes = []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _handler_for(self))
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    @property
    def environment(self):
        return {
            "GITHUB_API_URL": self.url,
            "GITHUB_GRAPHQL_URL": f"{self.url}/graphql",
            "GITHUB_REPOSITORY": REPOSITORY,
            "GH_TOKEN": self.token,
        }

    @property
    def writes(self):
        return [request for request in self.requests if request.method != "GET" and request.path != "/graphql"]

    def client(self, **options):
        """The real client, whose waits go into `waits` and take no time."""
        return GitHub(self.token, self.url, sleep=self.waits.append, **options)

    def route(self, method, pattern, answer):
        """`answer` is a `Reply`, a body, or a function from a `Request` to either. The latest route wins."""
        self._routes.insert(0, (method, re.compile(pattern), answer))

    def listing(self, pattern, items, key=None):
        """A list served in pages, with Link headers. `items` is a list, or a function from a `Request` to one."""

        def page(request):
            everything = items(request) if callable(items) else items
            size, number = min(int(request.query.get("per_page", 30)), 100), int(request.query.get("page", 1))
            part = everything[(number - 1) * size : number * size]
            following = f"{self.url}{request.path}?{urlencode({**request.query, 'page': number + 1})}"
            headers = {"Link": f'<{following}>; rel="next"'} if number * size < len(everything) else {}
            return Reply({"total_count": len(everything), key: part} if key else part, headers=headers)

        self.route("GET", pattern, page)

    def answer(self, request):
        self.requests.append(request)
        if self.token and request.headers.get("authorization") != f"Bearer {self.token}":
            return Reply({"message": "Bad credentials"}, 401)
        for method, pattern, answer in self._routes:
            if method == request.method and (match := pattern.fullmatch(request.path)):
                request.groups = match.groups()
                reply = answer(request) if callable(answer) else answer
                return reply if isinstance(reply, Reply) else Reply(reply)
        return Reply({"message": "Not Found"}, 404)


def _handler_for(stand_in):
    class Handler(BaseHTTPRequestHandler):
        def serve(self):
            url, sent = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = {name.lower(): value for name, value in self.headers.items()}
            body = json.loads(sent) if sent else None
            reply = stand_in.answer(Request(self.command, url.path, dict(parse_qsl(url.query)), headers, body))
            content = reply.body
            if not isinstance(content, bytes):
                content = b"" if content is None else json.dumps(content).encode()
            self.send_response(reply.status)
            for name, value in {"Content-Length": len(content), **reply.headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = serve

        def log_message(self, *_):
            pass

    return Handler
