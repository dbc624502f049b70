"""Which proxy a request takes, what is masked of it, and that no client is made anywhere else."""

import ast
import base64
import re
from pathlib import Path

import pytest

import acp_server
from acp_server.base.network import Network
from acp_server.base.proxy_secrets import proxy_secrets
from acp_server.base.redaction import Redactor

PACKAGE = Path(acp_server.__file__).parent
MAKES_A_CLIENT = re.compile(
    r"httpx2?\.(\w*Client|\w*Transport|create_ssl_context|get|post|put|patch|delete|head|request|stream)"
    r"|(requests|urllib3|aiohttp|http\.client|google\.auth\.transport)\.(?!.*(Error|Exception)$).*"
    r"|urllib\.request\.(urlopen|urlretrieve|build_opener)|google\.auth\.(default|load_credentials_from_\w+)"
    r"|ssl\.create_default_context|grpc\.\w*channel"
)
#: Libraries that make a client of their own, unless this argument hands them ours.
TAKES_A_CLIENT = {
    r"openai\.\w*OpenAI|anthropic\.\w*Anthropic\w*|mcp\.client\.streamable_http\.\w+_client": "http_client",
    r"google\.genai\.types\.HttpOptions": "httpx_async_client",
    r"google\.genai\.Client": "http_options",
    r"mcp\.client\.sse\.sse_client": "httpx_client_factory",
    r"a2a\.client\.ClientConfig": "httpx_client",
}


def stray_clients(source):
    tree, imported = ast.parse(source), {}
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            imported |= {name.asname or name.name: f"{node.module}.{name.name}" for name in node.names}
        elif isinstance(node, ast.Import):
            for name in node.names:
                top = name.name.partition(".")[0]
                imported[name.asname or top] = name.name if name.asname else top
    for node in ast.walk(tree):
        uses = [node.func] if isinstance(node, ast.Call) else node.bases if isinstance(node, ast.ClassDef) else []
        for first, dot, rest in (ast.unparse(use).partition(".") for use in uses):
            name = f"{imported.get(first)}{dot}{rest}"
            needed = {keyword for library, keyword in TAKES_A_CLIENT.items() if re.fullmatch(library, name)}
            if MAKES_A_CLIENT.fullmatch(name) or needed - {keyword.arg for keyword in node.keywords}:
                yield name


def test_every_http_client_is_made_in_base():
    outside = [path for path in PACKAGE.rglob("*.py") if path.parent != PACKAGE / "base"]
    libraries = re.compile(r"httpx|requests|urllib|aiohttp|http\.client|google|ssl|grpc|openai|anthropic|mcp\.|a2a\.")
    sources = {path: text for path in outside if libraries.search(text := path.read_text())}

    assert [(path.name, name) for path, text in sources.items() for name in stray_clients(text)] == []


@pytest.mark.parametrize(
    "source",
    [
        "import httpx2 as h; h.AsyncClient()",
        "import httpx2\nclass Mine(httpx2.Client): pass",
        "from google.auth.transport.requests import Request; Request()",
        "import openai; openai.AsyncOpenAI(api_key='')",
    ],
)
def test_a_stray_client_is_noticed(source):
    assert list(stray_clients(source))


@pytest.mark.parametrize(
    "host", ["localhost", "app.LOCALHOST.", "127.0.0.9", "::1", "::ffff:127.0.0.1", "0.0.0.0", "fe80::1"]
)
def test_this_machine_and_its_link_never_take_a_proxy(host):
    assert Network.of({"ALL_PROXY": "not even one"}).proxy_for("http", host) is None


@pytest.mark.parametrize(
    ("no_proxy", "exempt", "proxied"),
    [
        ("corp.test", "corp.test", "mycorp.test"),
        ("a.test, .Corp.test", "wiki.corp.test.", "corp.test.evil.test"),
        ("*.corp.test:443", "wiki.corp.test", "a.test"),
        ("a.test:443 b.test:80", "a.test", "b.test"),
        ("10.0.0.0/8", "10.1.2.3", "11.1.2.3"),
        ("[fd00::1]:443,fd01::/16", "fd00::1", "fd00::2"),
        ("https://a.test/,,.", "a.test", "b.test"),
    ],
)
def test_no_proxy_is_taken_as_people_write_it(no_proxy, exempt, proxied):
    network = Network.of({"HTTPS_PROXY": "proxy.test:3128", "no_proxy": no_proxy})

    assert network.proxy_for("https", exempt) is None
    assert network.proxy_for("https", proxied).url == "http://proxy.test:3128"


def test_the_schemes_own_variable_wins_and_a_password_need_not_be_escaped():
    network = Network.of(
        {"ALL_PROXY": "SOCKS://[::1]", "HTTPS_PROXY": "no", "https_proxy": " http://me:1#a/@b@p.test "}
    )

    assert network.proxy_for("http", "a.test").url == "socks5h://[::1]:1080"
    assert network.proxy_for("https", "a.test").login == ("me", "1#a/@b")
    assert "1#a" not in repr((network, network.proxies()))


def masking(**env):
    redactor = Redactor()
    for secret in proxy_secrets(env):
        redactor.learn(secret)
    return redactor.hide_known


@pytest.mark.parametrize("before", ["", "a", "ab"])
def test_a_password_is_masked_inside_base64(before):
    address = "http://pat:long-enough@proxy.test:3128"

    assert "[redacted]" in masking(npm_config_proxy=address)(base64.b64encode(f"{before}{address}".encode()).decode())


def test_a_short_password_is_masked_where_it_is_certain():
    hide = masking(HTTP_PROXY="http://me:cat@proxy.test:3128/", GOPROXY="https://pat:for-a-registry@a.test")

    assert hide("cat http://me:cat@proxy.test:3128/ Basic bWU6Y2F0") == "cat http://me:[redacted]/ Basic [redacted]"
    assert hide("for-a-registry") == "for-a-registry"
