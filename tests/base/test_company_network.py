"""Real proxies and a private certificate, between the agent and everything that it talks to."""

import base64
import json
import os
import shlex
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import pytest

from acp_server.agent.tool import ToolError
from acp_server.base.certificates import certificates_for
from acp_server.base.http import NetworkSetupError, async_client, blocking_client
from acp_server.base.network import Network
from acp_server.config.configuration import Configuration
from acp_server.config.files import ConfigError
from acp_server.config.sections.telemetry import Telemetry
from acp_server.features.extensions.git_network import git_environment
from acp_server.features.telemetry.exporters import exporters_for
from acp_server.features.telemetry.signals import Signals
from acp_server.features.web.context import Web
from acp_server.features.web.download import download
from acp_server.features.web.guard import check_url
from acp_server.github.client import GitHub
from acp_server.models.access import find_access
from acp_server.models.errors import Fault, ModelError
from acp_server.models.gemini import Gemini
from acp_server.models.openai_client import OpenAIClient
from acp_server.models.wire import Request
from tests.support.editor import ZED
from tests.support.gemini import call, say, shell, together
from tests.support.mcp import Guarded
from tests.support.network import BASIC, DOMAIN, LOGIN, PASSWORD, Company
from tests.support.otlp import Receiver
from tests.support.project import MODEL
from tests.support.waiting import until

HELLO = Request(MODEL, [{"role": "user", "parts": [{"text": "Hello"}]}])


@pytest.fixture
def company(project):
    company = Company(project.system)
    del project.env["HTTPS_PROXY"], project.env["NO_PROXY"]
    yield company
    company.close()


@pytest.fixture
def site(project):
    """Serves `page.txt`."""
    folder = project.write("~/site/page.txt", '"From the wiki"').parent
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def guarded():
    with Guarded() as server:
        server.valid.add("a-good-token")
        yield server
        server.shutdown()


def variables(company, kind="http"):
    proxy = {"HTTPS_PROXY": f"http://{LOGIN}@{company.http}"}
    if kind == "socks":
        proxy = {"ALL_PROXY": f"socks://{LOGIN}@{company.socks}/"}
    return proxy | {"NODE_EXTRA_CA_CERTS": str(company.root)}


def put_in_env_file(project, given):
    project.write("~/.gemini/.env", "".join(f"{name}={value}\n" for name, value in given.items()))


@pytest.mark.parametrize("kind", ["http", "socks"])
@pytest.mark.slow
async def test_a_turn_an_mcp_call_a_fetch_and_a_command_get_through(
    kind, company, project, model, site, guarded, launch
):
    project.env["GOOGLE_GEMINI_BASE_URL"] = company.publish("model", model.url)
    project.env["SSL_CERT_FILE"] = "/no/such.pem"
    if kind == "http":
        put_in_env_file(project, variables(company))
    else:
        project.env |= variables(company, kind)
    page = f"{company.publish('wiki', site)}/page.txt"
    vault = {"httpUrl": f"{company.publish('vault', guarded.url)}/mcp", "headers": {"Authorization": "a-good-token"}}
    settings = {"mcpServers": {"vault": vault}, "acpServer": {"webFetch": {"allowedHosts": [f"wiki.{DOMAIN}"]}}}
    project.write("~/.gemini/settings.json", json.dumps(settings))
    script = f"""import base64, os, httpx2
proxy = (os.environ.get('HTTPS_PROXY') or os.environ['ALL_PROXY']).replace('socks:', 'socks5:')
print(httpx2.get('{page}', proxy=proxy, verify=False, trust_env=False).text)
print(proxy, httpx2.URL(proxy).password, base64.b64encode(b':'.join(httpx2.Proxy(proxy).raw_auth)))"""
    project.write("use_proxy.py", script)
    command = shell(shlex.join([sys.executable, "use_proxy.py"]))
    model.will(together(call("mcp_vault_open"), call("web_fetch", prompt=f"Read {page}"), command), say("Done."))
    editor = await launch(ZED, "--debug", mode="yolo")

    await editor.prompt("Go.")
    await editor.close()

    from_mcp, fetched, printed = model.requests[-1].results
    assert from_mcp == "Opened."
    assert "From the wiki" in fetched
    assert "From the wiki" in printed
    assert set(company.carried) == {(kind, f"{name}.{DOMAIN}") for name in ("model", "vault", "wiki")}
    assert "SSL_CERT_FILE names /no/such.pem" in json.dumps(editor.frames, default=str)
    kept = [path.read_bytes() for path in project.home.rglob("*") if path.is_file() and path.name != ".env"]
    assert any(b"[redacted]" in data for data in kept)
    for data in (*kept, *(request.data for request in model.requests), editor.stderr.encode()):
        for secret in (PASSWORD, LOGIN.partition(":")[2], BASIC):
            assert secret.encode() not in data


@pytest.mark.parametrize("kind", ["http", "socks"])
async def test_a_fetch_asks_the_proxy_only_for_the_address_that_was_checked(kind, company):
    public = "93.184.215.14"  # only ever named to the loopback proxy, which forwards nothing to it

    async def resolve(host):
        return [public if host.startswith("outside") else "127.0.0.1"]

    web = Web(None, bool, str, variables(company, kind), list, bool, resolve)
    with pytest.raises(ToolError, match="not a public address"):
        await check_url(httpx2.URL(f"https://inside.{DOMAIN}/"), web)
    with pytest.raises(ToolError):
        await download(await check_url(httpx2.URL(f"https://outside.{DOMAIN}/"), web), web)

    assert company.carried == [(kind, public)]


async def test_googles_token_request_follows_the_env_file(company, env, project, model, guarded):
    token_url = f"{company.publish('oauth', guarded.url)}/token"
    credentials = {"type": "external_account_authorized_user", "token_url": token_url, "refresh_token": "refresh-0"}
    project.write("~/adc.json", json.dumps(credentials | {"client_id": "a", "client_secret": "b"}))
    put_in_env_file(project, variables(company, "socks") | {"GOOGLE_APPLICATION_CREDENTIALS": "~/adc.json"})
    env.update(GOOGLE_GENAI_USE_GCA="true", GOOGLE_CLOUD_PROJECT="shop")
    model.will(say("Hi."))

    assert [chunk async for chunk in Gemini(find_access(Configuration(project.root).env)).stream(HELLO)]

    assert model.requests[0].headers["authorization"] == "Bearer access-token-1"
    assert company.carried == [("socks", f"oauth.{DOMAIN}")]  # and not the model, which is on this machine


def test_an_applications_proxy_is_not_ours(company, env, project):
    put_in_env_file(project, variables(company))
    project.write(".env", "https_proxy=http://scraper.test\nNO_PROXY=*\nSSL_CERT_FILE=app.pem\n")

    assert Network.of(Configuration(project.root).env) == Network.of(variables(company))


def test_github_and_git_follow_the_env_file(company, env, project, site):
    put_in_env_file(project, variables(company, "socks"))
    url = company.publish("github", site)
    project.write("~/site/repo/info/refs", f"{'1' * 40}\trefs/heads/main\n")

    with GitHub.from_environment({"GITHUB_API_URL": url, "GH_TOKEN": "made-up"}) as github:
        assert github.get("page.txt") == "From the wiki"
    with git_environment(f"{url}/repo", dict(os.environ) | variables(company, "socks")) as given:
        listed = subprocess.run(["git", "ls-remote", f"{url}/repo"], env=given, capture_output=True, text=True)

    assert "refs/heads/main" in listed.stdout, listed.stderr


@pytest.mark.parametrize("protocol", ["http", "grpc"])
async def test_telemetry_takes_the_proxy(protocol, company, env, project):
    receiver = Receiver(protocol)
    url = (company.publish if protocol == "http" else company.publish_plain)("otel", receiver.url)
    settings = Telemetry(otlp_endpoint=url, otlp_protocol=protocol)
    signals = Signals(exporters_for(settings, variables(company), project.root), settings, str)

    signals.end(signals.start("work", None, {}), {})
    await signals.close()

    await until(lambda: receiver.spans)
    receiver.close()
    if protocol == "grpc":
        with pytest.raises(ConfigError, match="otlpProtocol"):
            exporters_for(settings, variables(company, "socks"), project.root)


async def test_an_unknown_certificate_says_what_to_set_and_is_not_tried_again(company, env, model):
    env.update(GOOGLE_GEMINI_BASE_URL=(url := company.behind_tls(model.url)), SSL_CERT_FILE="/no/such.pem")

    for stream in (Gemini(find_access(env)).stream(HELLO), OpenAIClient(url, None, Network.of(env)).stream("own", {})):
        with pytest.raises(ModelError, match=r"/no/such\.pem.*set NODE_EXTRA_CA_CERTS") as raised:
            await anext(stream)
        assert raised.value.fault is Fault.OTHER


@pytest.mark.parametrize(
    ("proxy", "kind", "said"),
    [
        (
            "http://pat:wrong-word@{http}",
            NetworkSetupError,
            "login was refused by the proxy 127.0.0.1:.* from ALL_PROXY",
        ),
        ("{http}", NetworkSetupError, "login was missing"),
        ("socks5://pat:wrong-word@{socks}", NetworkSetupError, "login was refused"),
        ("socks5://pat:wrong-word@{http}", httpx2.ProxyError, "did not answer as a SOCKS5 proxy"),
        ("socks4://pat:wrong-word@{socks}", NetworkSetupError, "ALL_PROXY names a kind of proxy"),
        ("http://pat:wrong-word@{http}x", NetworkSetupError, "ALL_PROXY is not a proxy's address"),
    ],
)
async def test_a_proxy_that_does_not_work_is_named_without_its_password(proxy, kind, said, company):
    network = Network.of({"ALL_PROXY": proxy.format(http=company.http, socks=company.socks)})

    async with async_client(network) as http:
        with pytest.raises(kind, match=said) as raised:
            await http.get(f"https://wiki.{DOMAIN}/")
    with blocking_client(network) as http, pytest.raises(kind, match=said):
        http.get(f"https://wiki.{DOMAIN}/")

    assert "wrong-word" not in str(raised.value)


def test_a_root_is_read_however_it_was_saved(company, project, site):
    pem, url = company.root.read_text(), company.behind_tls(site)
    commented = f"# Société\n{pem}".replace("\n", "\r\n")
    der = base64.b64decode("".join(pem.splitlines()[1:-1]))

    for index, data in enumerate([der, *(commented.encode(name) for name in ("utf-8-sig", "utf-16", "cp1252"))]):
        network = Network.of({"REQUESTS_CA_BUNDLE": str(project.write(f"root-{index}", data))})
        with blocking_client(network) as http:
            assert http.get(f"{url}/page.txt").is_success


def test_a_named_root_adds_to_the_systems(company):
    if sys.platform != "linux":
        pytest.skip("Only here can the system's roots be listed.")
    alone, added = (certificates_for(Network.of(given)) for given in ({}, {"SSL_CERT_FILE": str(company.root)}))

    assert len(added.context.get_ca_certs()) == len(alone.context.get_ca_certs()) + 1


async def test_doctor_names_each_bad_value_and_goes_on(project, model, run_cli):
    project.env |= {"ALL_PROXY": f"socks4://{LOGIN}@127.0.0.1", "SSL_CERT_FILE": "/no/such.pem"}
    put_in_env_file(project, {"NODE_EXTRA_CA_CERTS": project.write("empty.pem", "")})

    result = await run_cli("doctor")

    assert result.returncode == 1
    for said in ("ALL_PROXY names a kind", "/no/such.pem, which does not exist", "holds no certificate", "answered"):
        assert result.stdout.count(said) == 1, result.stdout
    assert LOGIN not in result.stdout + result.stderr
