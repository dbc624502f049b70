import json

from acp_server.agent.events import CallEnded
from tests.support.gemini import call, dropped, fail, held, raw, say
from tests.support.project import API_KEY
from tests.support.waiting import until

GROUNDING = {
    "groundingChunks": [{"web": {"uri": "https://a.example/", "title": "A"}}, {"web": {}}],
    "groundingSupports": [{"segment": {"endIndex": len("晴れ🙂".encode())}, "groundingChunkIndices": [0, 1]}],
}


def search(query):
    return call("google_web_search", query=query)


def citing(text, key, *sources):
    return raw({"text": text}, candidate={"citationMetadata": {key: list(sources)}})


async def test_the_editor_sees_sources_and_only_the_user_can_allow_a_host(launch, project, model, site):
    site.serve("/", "<h1>Hello</h1>", Content_Type="text/html")
    for folder, host in ((project.home, site.host), (project.root, "localhost")):
        (folder / ".gemini").mkdir(exist_ok=True)
        settings = {"acpServer": {"webFetch": {"allowedHosts": [host]}}}
        (folder / ".gemini/settings.json").write_text(json.dumps(settings))
    editor = await launch()
    model.aside(raw({"text": "晴れ"}, {"text": "🙂 End"}, candidate={"groundingMetadata": GROUNDING}))
    model.will(
        search(f"weather {API_KEY}"),
        call("web_fetch", prompt=f"{site.url}/ http://localhost:{site.port}/"),
        citing("Sunny.", "citationSources", {"uri": "https://c.example/q"}),
    )

    assert await editor.prompt("Weather?") == "end_turn"

    (aside,) = [request for request in model.requests if not request.tools]
    assert aside.body["tools"] == [{"googleSearch": {}}]
    assert API_KEY.encode() not in aside.data
    assert model.turns[1].results[-1] == (
        'Web search results for "weather [redacted]":\n\n晴れ🙂[1][2] End\n\n'
        "Sources:\n[1] A (https://a.example/)\n[2] Untitled (No URI)"
    )
    assert "1. [A](https://a.example/)" in json.dumps(editor.cards[0])
    assert editor.cards[0]["title"].endswith("(2 sources)")
    assert "# Hello" in model.result
    assert f"your own machine: `localhost:{site.port}`" in json.dumps(editor.dialogs[-1])
    assert "https://c.example/q" in json.dumps(editor.updates("agent_message_chunk"))


async def test_a_blank_query_no_answer_and_a_failure_each_go_back_to_the_model(open_chat, model):
    chat = open_chat()
    model.aside(say(" "), fail(400, "INVALID_ARGUMENT", "Search is switched off."))
    model.will(search(" \n"), search("nothing"), search("broken"), say("Sorry."))

    assert await chat.prompt("Look.") == "end_turn"

    blank, nothing, broken = (turn.results[-1] for turn in model.turns[1:])
    assert blank == "The 'query' parameter cannot be empty."
    assert nothing == 'No search results or information found for query: "nothing"'
    assert "Search is switched off" in broken
    assert [event.failed for event in chat.user.saw(CallEnded)] == [True, False, True]


async def test_cancel_aborts_the_search(open_chat, model):
    chat, slow = open_chat(), held(say("Half"))
    model.aside(slow)
    model.will(search("slow"))
    turn = chat.start_prompt("Look.")
    await until(slow.hold.reached.is_set)

    chat.cancel()

    assert await turn == "cancelled"
    assert slow.hold.abandoned.is_set()


async def test_citations_are_listed_once_and_not_for_an_attempt_that_failed(open_chat, model):
    chat, source = open_chat(), {"uri": "https://a.example/(x)", "title": "A [book]"}
    model.will(
        dropped(citing("Half", "citations", {"uri": "https://lost.example"})),
        citing("Whole.", "citations", source, source, {"startIndex": 1}, {"uri": "file:///a"}),
        say("Mine."),
    )

    await chat.prompt("Quote.")
    await chat.prompt("Again.")

    assert chat.user.notices[1:] == ["Citations:\n- `A [book]` https://a.example/%28x%29\n- `file:///a`"]
