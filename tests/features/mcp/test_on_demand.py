"""Many MCP tools, through the real process."""

import json

import pytest

from acp_server.features.mcp.tool_search import search
from acp_server.features.mcp.tools import server_tool
from tests.conversations.test_stored_in_an_editor import reopen
from tests.support.gemini import call, say
from tests.support.mcp import LOCAL, connected

SCHEMA = {"type": "object", "properties": {"id": {"type": "string", "description": "The record's id. " * 8}}}
RECORDS = [{"name": f"record{n}", "description": "Looks a record up. " * 10, "inputSchema": SCHEMA} for n in range(147)]
OTHERS = [
    {"name": "createIssue", "description": "Opens a ticket in a repository.", "inputSchema": SCHEMA},
    {"name": "list_issues", "description": "Lists the tickets of a repository.", "inputSchema": SCHEMA},
    {"name": "delete_repository", "description": "Removes it for good.", "inputSchema": SCHEMA},
]


def serve(project, **settings):
    project.write("~/tools.json", json.dumps([*OTHERS, *RECORDS]))
    server = LOCAL | {"env": {"TOOLS_FROM": str(project.home / "tools.json")}}
    project.write("~/.gemini/settings.json", json.dumps({"mcpServers": {"hub": server}, **settings}))


async def turn(editor, model, *calls):
    """The MCP tools of the turn's last request."""
    model.will(*calls, say("Done."))
    assert await editor.prompt("Go.") == "end_turn"
    return [name for name in model.turns[-1].tools if name.startswith("mcp_")]


@pytest.mark.slow
async def test_many_tools_are_named_and_then_loaded_by_a_search_or_a_call(launch, project, model):
    serve(project, tools={"exclude": ["mcp_hub_delete_repository"]})
    editor = await connected(await launch())

    assert await turn(editor, model) == []
    assert "hub (149 tools): createIssue, list_issues, record0" in model.turns[0].system
    loaded = await turn(editor, model, call("search_mcp_tools", query="create issues in a repository"))
    assert (loaded[:2], editor.dialogs) == (["mcp_hub_createIssue", "mcp_hub_list_issues"], [])
    assert "delete_repository" not in model.turns[-1].data.decode()
    assert await turn(editor, model, call("mcp_hub_record99", id="7")) == [*loaded, "mcp_hub_record99"]
    assert (model.result, len(editor.dialogs)) == ("record99", 1)


@pytest.mark.slow
async def test_what_is_loaded_follows_compression_a_reload_and_a_rewind(launch, project, model):
    serve(project)
    editor = await connected(await launch(mode="plan"))
    await turn(editor, model, call("search_mcp_tools", query="record1"))
    model.aside(say("Searched."))
    await editor.prompt("/compress")
    assert await turn(editor, model, call("search_mcp_tools", query="mcp_hub_record2")) == [
        "mcp_hub_record1",
        "mcp_hub_record2",
    ]
    await editor.close()

    again = await launch(session=False)
    await again.initialize()
    await reopen(again, editor.session_id)
    await connected(again)
    assert await turn(again, model) == ["mcp_hub_record1", "mcp_hub_record2"]
    await again.prompt("/rewind 2")
    assert await turn(again, model) == ["mcp_hub_record1"]


@pytest.mark.slow
async def test_a_subagent_has_the_tools_that_it_lists_or_loads_its_own(launch, project, model):
    serve(project)
    project.write(
        "~/.gemini/agents/clerk.md", "---\nname: clerk\ndescription: Files.\ntools: [mcp_hub_record5]\n---\nFile."
    )
    editor = await connected(await launch())
    done = call("complete_task", result="Filed.")

    await turn(editor, model, call("invoke_agent", agent_name="clerk", prompt="Go."), done)
    assert sorted(model.turns[1].tools) == ["complete_task", "mcp_hub_record5"]
    find = call("search_mcp_tools", query="record6")
    assert await turn(editor, model, call("invoke_agent", agent_name="generalist", prompt="Go."), find, done) == []
    assert [name for name in model.turns[-2].tools if name.startswith("mcp_")] == ["mcp_hub_record6"]


@pytest.mark.slow
async def test_the_request_stays_small_unless_the_search_is_excluded(launch, project, model):
    await turn(await launch(), model)
    serve(project)
    await turn(await connected(await launch()), model)
    serve(project, tools={"exclude": ["search_mcp_tools"]})
    assert len(await turn(await connected(await launch()), model)) == 150

    plain, on_demand, whole = (len(request.data) for request in model.turns)
    print(f"{plain:,} bytes with no server, {on_demand:,} on demand, {whole:,} with all declared")
    assert on_demand < 1.3 * plain < whole / 3


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("open a ticket", ["createIssue"]),
        ("LIST_ISSUES, record3", ["record3", "list_issues"]),
        ("delete repositories", ["delete_repository"]),
        ("otters", []),
    ],
)
def test_a_search_puts_the_best_first(query, first):
    best, _ = search(query, [server_tool("hub", entry, None) for entry in (*RECORDS, *OTHERS)])
    assert [tool.mcp_tool for tool in best][: len(first) or None] == first
