"""`sessions inspect`."""

import json
import shutil
import stat
from html.parser import HTMLParser
from pathlib import Path

import pytest

from acp_server.conversations.compaction import Summarised
from acp_server.conversations.entries import CallFinished, Prompted, Replied, Rewound, Spent
from acp_server.conversations.inspection import page
from acp_server.conversations.inspection.timeline import timeline
from acp_server.conversations.store import read_log
from acp_server.models.reply import Usage
from tests.support import requires
from tests.support.gemini import call, read, say

RELEASED = min((Path(__file__).parents[1] / "released/samples/conversations/state/conversations").glob("*.jsonl"))
MARKUP = "</pre><script>document.title = 'ran'</script><img src=x> $rows"
TOKEN = "ghp_" + "a1B2" * 9


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.ids, self.links, self.text = set(), set(), set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.ids |= {f"#{value}" for name, value in attributes if name == "id"}
        self.links |= {value for name, value in attributes if name in ("href", "src")}

    def handle_data(self, data):
        self.text += data


def prompt(text):
    return Prompted([text], [{"text": text}])


def reply(*calls, model="m"):
    parts = [{"functionCall": {"name": name, "args": {"path": name}}} for name in calls] or [{"text": "Done."}]
    return Replied(parts, model, Usage(1000, 400, 50, 10))


def test_each_request_has_its_price_its_time_and_what_it_added():
    log = [
        prompt("One"),
        reply("a", "b"),
        Spent(0.1, "m", "main"),  # looked up late
        CallFinished(1, "B"),
        CallFinished(0, "A", failed=True),
        Spent(0.01, "small", "subagent"),
        Spent(0.2, "m", "main"),
        reply(),
        prompt("Two"),
        reply(),
        Rewound(8),
        Summarised(1, "So far."),
        prompt("Three"),
        reply(),
    ]

    rows = timeline(log, {place: place * 2.0 for place in range(12)})

    requests = [row for row in rows if row.request]
    facts = [(row.dollars, row.seconds, row.is_set_aside) for row in requests]
    assert facts == [(0.1, 2, False), (0.2, 6, False), (None, 2, True), (None, None, False)]
    assert [(row.title, row.seconds, row.failed) for row in requests[1].request.added] == [
        ("b", 4, False),
        ("a", 2, True),
    ]
    assert requests[3].request.follows is requests[1]
    assert [row.kind for row in requests[3].request.added] == ["compression", "prompt"]
    text = Parsed(page.render("T", "", rows)).text
    assert all(words in text for words in ("$0.31 at least", "A price for 2 of the 4", "Back to just after request 2"))


def test_text_stays_text_and_every_link_is_to_a_row():
    log = [prompt(MARKUP), reply(MARKUP, model=MARKUP), CallFinished(0, MARKUP), Spent(1, MARKUP, MARKUP), reply()]

    parsed = Parsed(page.render(MARKUP, MARKUP, timeline(log, {})))

    assert not parsed.tags & {"script", "img"}
    assert parsed.links
    assert parsed.links <= parsed.ids
    assert MARKUP in parsed.text


@pytest.mark.parametrize("log", [[], [prompt("Unanswered")], [CallFinished(3, "Astray"), Rewound(9)]], ids=len)
def test_a_log_with_no_request_has_a_page(log):
    assert "No request was made." in page.render("", "", timeline(log, {}))


def test_a_log_of_the_first_release_says_what_it_lacks():
    rows = timeline(log := read_log(RELEASED), {})

    assert sum(bool(row.request) for row in rows) == sum(isinstance(entry, Replied) for entry in log) > 0
    assert all(words in page.render("", "", rows) for words in ("The log has no times.", "The log has no prices."))


@pytest.fixture
async def inspected(launch, project, model, run_cli):
    prices = {"gemini-3.8-flash": {"input": 1, "output": 2}}
    project.write("~/.gemini/settings.json", json.dumps({"acpServer": {"cost": {"prices": prices}}}))
    editor = await launch()
    project.write("notes.txt", f"{MARKUP}\n{TOKEN}\nlater-a-password\n")
    task = call("invoke_agent", agent_name="codebase_investigator", prompt="Look around.")
    model.will(read("notes.txt"), task, read("notes.txt"), call("complete_task", result="Quinces."), say("Done."))
    await editor.prompt(f"Read it. {project.env['GEMINI_API_KEY']}")
    project.write(".env", "DB_PASSWORD=later-a-password\n")
    await editor.request("session/close", sessionId=editor.session_id)
    done = await run_cli("sessions", "inspect", "latest")
    assert (done.returncode, done.stderr) == (0, "")
    return Path(done.stdout.strip())


@pytest.mark.slow
async def test_the_page_is_private_has_no_secrets_and_goes_with_its_conversation(inspected, project, run_cli):
    text = Parsed(inspected.read_text()).text

    assert stat.S_IMODE(inspected.stat().st_mode) == 0o600
    assert [secret for secret in (TOKEN, "later-a-password", project.env["GEMINI_API_KEY"]) if secret in text] == []
    assert all(words in text for words in ("Request 3", "Subagent", "Quinces.", json.dumps("Look around.")))
    assert "subagent (gemini" in text
    assert "A time for" not in text
    assert "A price for" not in text
    assert "There is no conversation" in (await run_cli("sessions", "inspect", "../other")).stderr
    await run_cli("sessions", "delete", inspected.stem)
    assert not inspected.exists()


@pytest.mark.browser
async def test_chromium_takes_the_style_and_runs_and_fetches_nothing(inspected):
    from playwright.async_api import async_playwright

    requires("chromium")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tab, happened = await browser.new_page(), []
        tab.on("console", lambda message: happened.append(message.text))
        tab.on("request", lambda request: happened.append(request.url))
        await tab.goto(inspected.as_uri())
        await tab.locator("li.call summary").click()

        assert MARKUP in await tab.locator("li.call").inner_text()
        assert await tab.locator("dl").evaluate("it => getComputedStyle(it).display") == "grid"
        assert happened == [inspected.as_uri()]
