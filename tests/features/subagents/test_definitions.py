import anyio
import pytest

from acp_server.agent.user import Option
from acp_server.base.display import Card, Kind
from acp_server.config.configuration import Configuration
from acp_server.config.extension import Extension
from acp_server.features.files.builder import TOOLS
from acp_server.features.subagents.definition import Definition
from acp_server.features.subagents.progress import Progress
from acp_server.features.subagents.registry import Registry
from acp_server.policy.modes import Mode
from acp_server.policy.verdicts import Action
from tests.support.inprocess import RecordingUser
from tests.support.subagents import define

CLEAN = "---\nname: scout\ndescription: Café: looks\ntools:\n  - glob\n---\nYou scout.\n"


@pytest.fixture
def load(project, env):
    def load(*extensions):
        registry = Registry(Configuration(project.root), lambda: extensions, [tool.name for tool in TOOLS])
        registry.refresh()
        return registry.definitions(), registry.problems

    return load


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n  - glob", " glob").encode(),
    ],
)
def test_a_file_means_the_same_however_it_was_saved(project, load, saved):
    project.write(".gemini/agents/scout.MD", CLEAN)
    clean = load()
    project.write(".gemini/agents/scout.MD", saved)
    again, problems = load()
    assert (again["scout"].description, again["scout"].tools, problems) == ("Café: looks", ("glob",), [])
    assert again["scout"].role == clean[0]["scout"].role


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ("name: Bad Name\ndescription: x", "name: String should match"),
        ("name: a", "description: Field required"),
        ("name: a\ndescription: x\ntool: [glob]", "tool: Extra inputs"),
        ("name: a\ndescription: x\nmax_turns: 0", "max_turns: Input should be greater"),
        ("name: a\ndescription: x\nmodel: a b", "not a model id"),
        ("name: read_file\ndescription: x", "name of a tool"),
        ("name: scout\ndescription: x", "already in"),
        ("name: [", "not valid YAML"),
        ("kind: remote\nname: a", "agent_card_url or agent_card_json"),
        ("- name: a\n  kind: local", "kind: Input should be 'remote'"),
    ],
)
def test_a_bad_file_is_named_and_costs_no_other(project, load, fields, cause):
    define(project)
    path = project.write("~/.gemini/agents/zz.md", f"---\n{fields}\n---\n")
    found, (problem,) = load()
    assert problem.startswith(str(path))
    assert cause in problem
    assert found["scout"].description == "Looks"


def test_remote_agents_come_singly_or_in_a_list(project, load):
    one = "kind: remote\nname: one\nagent_card_json: '{}'\nauth:\n  type: apiKey\n  key: $KEY"
    many = "".join(f"- kind: remote\n  name: {n}\n  agent_card_url: https://{n}.test/\n" for n in ("two", "three"))
    project.write("~/.gemini/agents/one.md", f"---\n{one}\n---\n")
    project.write("~/.gemini/agents/many.md", f"---\n# Ours\n{many}---\n")
    found, _ = load()
    assert found["one"].remote.auth == {"type": "apiKey", "key": "$KEY"}
    assert [found[name].remote.card_url for name in ("two", "three")] == ["https://two.test/", "https://three.test/"]


def test_the_nearest_definition_wins_and_a_projects_needs_trust(project, load, env):
    extension, labels = Extension("pack", "1", project.path("~/pack")), []
    for folder in ("~/pack/agents", "~/.gemini/agents", ".gemini/agents"):
        define(project, "generalist", folder=folder)
        labels.append(load(extension)[0]["generalist"].origin.label)
    assert labels == ["the extension pack", "the user", "the project"]
    env["GEMINI_CLI_TRUST_WORKSPACE"] = "false"
    assert load(extension)[0]["generalist"].origin.label == "the user"


@pytest.mark.parametrize(
    ("pattern", "granted"),
    [("*", "glob mcp_my_q mcp_my_db_q"), ("mcp_*", "mcp_my_q mcp_my_db_q"), ("mcp_my_*", "mcp_my_q"), ("glob", "glob")],
)
def test_wildcards(pattern, granted):
    actions = [Action(name, Mode.DEFAULT) for name in ("glob", "invoke_agent", "write_todos")]
    actions += [Action(f"mcp_{server}_q", Mode.DEFAULT, mcp_server=server, mcp_tool="q") for server in ("my", "my_db")]
    assert [each.tool for each in actions if Definition("a", "", tools=[pattern]).grants(each)] == granted.split()


async def test_the_clock_stops_while_the_user_decides():
    user = RecordingUser()
    progress, deadlines = Progress("scout", user, lambda blocks: None), []
    with progress.time_limit(600) as limit:
        user.answer = lambda card, options: deadlines.append(limit.deadline) or "allow"
        await progress.choose(Card("1", "replace", Kind.EDIT, "Edit"), [Option("allow", "Allow")])
    assert deadlines == [float("inf")]
    assert limit.deadline <= anyio.current_time() + 600
