"""A server on this machine is read after a yes that names it, and nothing else comes with that."""

import pytest

from acp_server.features.web.addresses import loopback_addresses
from acp_server.policy.modes import Mode
from tests.support.gemini import call


@pytest.fixture
def chat(open_chat, site):
    site.serve("/", status=302, Location="/home")
    site.serve("/home", "Welcome")
    return open_chat(has_gemini=lambda: False)


@pytest.mark.parametrize(("answer", "dialogs", "requests"), [("allow", 2, 4), ("conversation", 1, 4), ("reject", 2, 0)])
async def test_it_asks_even_in_yolo(chat, model, site, answer, dialogs, requests):
    chat.user.answer, chat.agent.controls.mode = answer, Mode.YOLO
    model.will(*[call("web_fetch", prompt=f"{site.url}/")] * 2)

    await chat.prompt("Look")

    assert ("Welcome" in model.result) is bool(requests)
    assert (len(chat.user.dialogs), len(site.requests)) == (dialogs, requests)
    assert f"your own machine: `{site.host}`" in str(chat.user.dialogs[0][0])


async def test_with_nobody_to_ask_it_is_refused(chat, model, site):
    chat.user.present = False
    model.will(call("web_fetch", prompt=site.url))
    await chat.prompt("Look")
    assert "allowedHosts" in model.result
    assert site.requests == []


async def test_a_yes_covers_no_redirect_from_elsewhere_or_to_another_name(chat, model, site):
    public = "93.184.215.14"  # only ever named to the loopback proxy
    site.names = {"a.example": [public]}
    site.serve(f"http://{public}/", status=302, Location=f"{site.url}/home")
    site.serve("/away", status=302, Location=f"http://localhost:{site.port}/home")
    model.will(call("web_fetch", prompt=f"http://a.example/ {site.url}/away"))

    await chat.prompt("Look")

    assert model.result.count("It redirects elsewhere. Refused") == len(site.requests) == 2


def test_only_loopback_can_be_asked_about():
    assert all(map(loopback_addresses, ["localhost", "LOCALHOST.", "app.localhost", "127.1", "::1"]))
    others = ["169.254.169.254", "fd00:ec2::254", "metadata.google.internal", "10.0.0.1", "localhost.example.com"]
    assert not any(map(loopback_addresses, others))
