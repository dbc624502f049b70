"""The rules on addresses and, with `-m browser`, the browser agent in real Chromium, on pages of our own."""

import json
import os
import re
import shlex
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest

from acp_server.config.files import ConfigError
from acp_server.features.subagents.browser import Sites
from tests.support.gemini.replies import call
from tests.support.requirements import NODE_MODULES, requires
from tests.support.subagents import complete, invoke
from tests.support.waiting import until

FORM = '<meta charset="utf-8"><form action="/sent"><label>Name <input name="name"></label><button>Send</button></form>'


@pytest.mark.parametrize(
    ("url", "allowed"),
    [
        ("https://ONE.test:8443/a", True),
        ("https://two.test", True),
        ("https://a.b.two.test", True),
        ("https://xn--bcher-kva.test", True),
        ("https://sub.one.test", False),
        ("https://nottwo.test", False),
        ("https://one.test@other.test", False),
        ("https://other.test\\@one.test", False),
        ("https://one.test/?u=https%3A%2F%2Fother.test", False),
        ("file://one.test/a", False),
        ("javascript:1", False),
        ("http://[", False),
    ],
)
def test_allowed_domains(url, allowed):
    assert Sites(["one.test", "*.Two.test", "bücher.test"]).allow(url) == allowed


@pytest.mark.parametrize("domains", [[], ["https://one.test"], ["one.test:80"], ["a*.test"]])
def test_a_list_that_cannot_be_enforced_is_refused(domains):
    with pytest.raises(ConfigError, match="allowedDomains"):
        Sites(domains)


@pytest.fixture
def site():
    class Pages(BaseHTTPRequestHandler):
        def do_GET(self):
            server.seen.append(self.path)
            leaves = self.path == "/leave"
            self.send_response(302 if leaves else 200)
            self.send_header(*("Location", server.unlisted) if leaves else ("Content-Type", "text/html"))
            self.end_headers()
            self.wfile.write((FORM if self.path == "/form" else "<h1>Thank you</h1>").encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Pages) as server:
        server.seen, server.url = [], f"http://127.0.0.1:{server.server_port}"
        server.unlisted = f"http://localhost:{server.server_port}/unlisted"  # the same server, by another name
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def browser(project, env):
    """Chromium that can resolve only loopback, and without its own sandbox, which root cannot have."""
    requires("node", "chromium")
    rules = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"
    line = shlex.join([shutil.which("chromium"), "--no-sandbox", "--no-proxy-server", rules])
    wrapper = project.write("~/bin/google-chrome", f'#!/bin/sh\nexec {line} "$@"\n')
    wrapper.chmod(0o755)
    env["PATH"] = os.pathsep.join([str(wrapper.parent), str(NODE_MODULES / ".bin"), env["PATH"]])
    assert shutil.which("chrome-devtools-mcp"), "run `npm ci` in tests/"
    options = {"headless": True, "allowedDomains": ["127.0.0.1"], "maxActionsPerTask": 6, "blockFileUploads": True}
    agents = {"overrides": {"browser_agent": {"enabled": True}}, "browser": options}
    project.write("~/.gemini/settings.json", json.dumps({"agents": agents}))


def act(tool, **args):
    return call(f"mcp_browser_agent_{tool}", **args)


def uid(request, element):
    return re.findall(rf"uid=(\S+) {element}", "\n".join(request.results) + request.text)[-1]


def is_running(project):
    commands = (" ".join(each.info["cmdline"] or ()) for each in psutil.process_iter(["cmdline"]))
    return any(str(project.home) in command for command in commands)


@pytest.mark.browser
async def test_it_fills_in_a_form_and_stays_within_its_limits(project, model, wired, browser, site):
    async with wired() as (user, prompt):
        model.will(
            invoke("browser_agent"),
            act("navigate_page", url=f"{site.url}/form"),
            act("take_snapshot"),
            lambda sent: act("fill", uid=uid(sent, "textbox"), value="Zoë"),
            lambda sent: act("click", uid=uid(sent, "button"), includeSnapshot=True),
            complete("Sent."),
        )
        await prompt()
        assert "/sent?name=Zo%C3%AB" in site.seen
        assert "Thank you" in model.turns[-2].results[-1]
        assert not any("upload_file" in name for name in model.turns[1].tools)
        asked = [card.title for card, _ in user.dialogs]
        assert asked == ["Use the agent browser_agent?", "browser_agent: fill (browser_agent)"]

        model.will(
            invoke("browser_agent"),
            act("take_snapshot", filePath=str(project.path("page.txt"))),
            act("navigate_page", url=f"{site.url}/leave"),
            act("navigate_page", url=site.unlisted),
        )
        await prompt()
        assert "outside `agents.browser.allowedDomains`" in model.result
        assert ("/leave" in site.seen, "/unlisted" in site.seen) == (True, False)
        assert not project.path("page.txt").exists()

        model.will(invoke("browser_agent"), *(act("navigate_page", url=f"{site.url}/{n}") for n in range(7)))
        await prompt()
        assert "maxActionsPerTask" in model.result
        assert ("/5" in site.seen, "/6" in site.seen) == (True, False)
        await until(lambda: not is_running(project))
