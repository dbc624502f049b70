"""Each way of signing in from a real VS Code, judged by what a stand-in for the provider then receives."""

import json

import pytest
from playwright.async_api import expect

from tests.editors.vscode import agent_process
from tests.support.gemini import say
from tests.support.project import without_access
from tests.support.token_service import TOKEN, serving_tokens
from tests.support.waiting import until

pytestmark = pytest.mark.editor

SECRET = "made-up-secret"
PROVIDERS = {"Anthropic": "anthropic", "OpenAI": "responses", "OpenRouter": "chat"}


class Visitor:
    """Someone who signs in, and then greets the model."""

    def __init__(self, model, vscode):
        self.model, self.vscode = model, vscode
        self.box = vscode.page.locator(".quick-input-widget")
        self.terminal = vscode.page.locator(".terminal-wrapper.active .xterm-rows")
        self._greetings = 0

    async def choose(self, *labels):
        await self.vscode.button("Sign In").click()
        for label in labels:
            await self.box.locator(".label-name").get_by_text(label, exact=True).click()

    async def fill(self, title, text, kind="password"):
        await expect(self.box.locator(".quick-input-title")).to_have_text(title)
        await self.box.locator(f"input[type={kind}]").fill(text)
        await self.vscode.press("Enter")

    async def answer(self, question, text):
        await expect(self.terminal).to_contain_text(question)
        await self.vscode.type(f"{text}\n")

    async def greet(self):
        self._greetings += 1
        self.model.will(say(reply := f"Greeting {self._greetings}."))
        await expect(self.vscode.button("Sign In")).to_be_hidden()
        await self.vscode.prompt("Hello?")
        await self.vscode.until_said(reply)
        await expect(self.vscode.button("Stop")).to_be_hidden()

    async def restart_agent(self):
        old = agent_process()
        await self.vscode.command("acp-server: Restart the Agent")
        await until(lambda: not old.is_running() and agent_process())

    async def sign_out(self):
        await self.vscode.command("acp-server: Close Conversation")
        await self.vscode.until_said("What shall we work on?")
        await expect(self.vscode.chat.get_by_text("Starting…")).to_be_hidden()
        await self.vscode.command("acp-server: Sign Out")
        await self.vscode.page.locator(".monaco-dialog-box").get_by_role("button", name="Sign Out").click()
        await self.vscode.until_said("Sign in to start")


@pytest.fixture
def token_host():
    with serving_tokens() as host:
        yield host


def assert_no_log_has_a_key(project):
    logs = [path for path in project.home.rglob("*.log") if path.is_file()]
    assert any("Starting" in path.read_text() for path in logs if path.name == "acp-server.log")
    assert [path for path in logs if SECRET in path.read_text(errors="replace")] == []


async def test_sign_in_by_each_of_googles_methods_and_a_gateway(project, model, vscode, token_host):
    account = {"type": "external_account_authorized_user", "token_url": f"http://{token_host}/token"}
    account |= dict.fromkeys(("client_id", "client_secret", "refresh_token"), SECRET)
    stored = project.path("~/.config/gcloud/application_default_credentials.json")
    login = f"mkdir -p {stored.parent}; echo '{json.dumps(account)}' > {stored}"
    gcloud = project.write("~/.local/bin/gcloud", f'#!/bin/sh\n[ "$1" = auth ] || exit 1\n{login}\n')
    gcloud.chmod(0o755)
    project.write("~/.profile", "PATH=~/.local/bin:$PATH\n")
    project.env["PATH"] = f"{gcloud.parent}:{project.env['PATH']}"
    del project.env["GEMINI_API_KEY"], project.env["OLLAMA_HOST"]  # the last would be access by itself
    project.write("notes.txt", "")
    await vscode.open("notes.txt")
    await vscode.open_chat()
    user = Visitor(model, vscode)

    await user.sign_out()
    await user.choose("Gemini API key")
    await user.fill("Gemini API key", f' "{SECRET}-gemini" ')
    await user.greet()
    assert model.turns[-1].headers["x-goog-api-key"] == f"{SECRET}-gemini"

    await user.sign_out()
    assert not project.path("~/.local/share/acp-server/credentials.json").exists()
    await user.choose("Vertex AI", "A Vertex key")
    await user.fill("Vertex key", f"{SECRET}-vertex")
    await user.greet()
    assert model.turns[-1].headers["x-goog-api-key"] == f"{SECRET}-vertex"
    assert "/publishers/google/" in model.turns[-1].path

    await user.sign_out()
    await user.choose("Google account")
    await user.answer("project id", "my-shop")
    await user.answer("Location", "")
    await user.answer("now?", "y")
    await user.greet()
    assert model.turns[-1].headers["authorization"] == f"Bearer {TOKEN}"
    assert "/projects/my-shop/locations/global/" in model.turns[-1].path

    await user.sign_out()
    await user.choose("Vertex AI", "A Google Cloud project")
    await user.answer("project id", "my-stall")
    await user.answer("Location", "europe-west4")
    await user.greet()
    assert "/projects/my-stall/locations/europe-west4/" in model.turns[-1].path

    await user.sign_out()
    await user.choose("Sign in from a terminal")
    await user.answer("Choose 1 to", "1")
    await user.answer("hidden as you paste", f"{SECRET}-typed")
    await user.greet()
    assert model.turns[-1].headers["x-goog-api-key"] == f"{SECRET}-typed"

    await user.sign_out()
    await user.choose("Gateway")
    await user.fill("Gateway's address", "gateway.test", "text")
    await expect(user.box).to_contain_text("Give an address that starts with")
    await user.fill("Gateway's address", f"{model.url}/our-gateway", "text")
    await user.fill("Gateway's key", f"{SECRET}-gateway")
    for _ in ("now", "and after a restart"):
        await user.greet()
        assert model.turns[-1].path.startswith("/our-gateway/")
        assert model.turns[-1].headers["x-goog-api-key"] == f"{SECRET}-gateway"
        await user.restart_agent()

    await user.sign_out()
    await user.restart_agent()
    await user.greet()  # by the variable that names the stand-in
    assert not model.turns[-1].path.startswith("/our-gateway/")
    assert SECRET not in json.dumps(model.turns[-1].headers)
    assert_no_log_has_a_key(project)


async def test_sign_in_with_the_key_of_each_other_provider(project, model, other_apis, vscode):
    without_access(project.env)
    del project.env["GEMINI_MODEL"]
    project.env |= {f"{name.upper()}_BASE_URL": other_apis.servers[api].url for name, api in PROVIDERS.items()}
    project.write("notes.txt", "")
    await vscode.open("notes.txt")
    await vscode.open_chat()
    user = Visitor(model, vscode)

    for name, api in PROVIDERS.items():
        await user.choose(f"{name} API key")
        await user.fill(f"{name} API key", key := f"{SECRET}-{name}")
        await user.greet()
        headers = {header.lower(): value for header, value in other_apis.servers[api].headers[-1].items()}
        assert headers.get("x-api-key", headers.get("authorization")) in (key, f"Bearer {key}")
        if name != "OpenRouter":
            await user.sign_out()

    await vscode.command("acp-server: Sign In")
    await vscode.pick("Anthropic API key")
    await user.fill("Anthropic API key", f"{SECRET}-second")
    await expect(vscode.page.locator(".notifications-toasts")).to_contain_text("Signed in: Anthropic API key.")
    await user.sign_out()
    assert not project.path("~/.local/share/acp-server/provider-keys.json").exists()
    assert_no_log_has_a_key(project)
