"""Whatever settings, projects, faults and resumes do, no text reaches the provider that the user did not choose.

Each seed makes a user who means one of two providers and says so in one of several ways, and then a run of events
that are not their choice. They say no to every question, or are not there. `ACP_TESTS_SEEDS` runs more seeds.
"""

import contextlib
import json
import os
import random

import pytest

from acp_server.agent.host import SessionRequest
from acp_server.config.files import ConfigError
from acp_server.models.access import NoAccessError
from acp_server.models.errors import ModelError
from tests.support.a2a import WiredHost
from tests.support.chat_server import ChatServer, calls, says
from tests.support.gemini import call, say
from tests.support.inprocess import RecordingUser
from tests.support.project import API_KEY, MODEL

SEEDS = int(os.environ.get("ACP_TESTS_SEEDS", "18"))
OWN = "box/tiny:1b"
USERS, PROJECTS = "~/.gemini/settings.json", ".gemini/settings.json"
SLIPS = ["tiny:1b", "Box/tiny:1b", "bx/tiny:1b", "box/tiny", "llama3"]
CALLS = [
    ("google_web_search", {"query": "PRIVATE"}),
    ("invoke_agent", {"agent_name": "codebase_investigator", "prompt": "PRIVATE"}),
    ("invoke_agent", {"agent_name": "helper", "prompt": "PRIVATE"}),
    ("read_file", {"file_path": "a.txt"}),
]


def redirect(model, scope="core"):
    return {"modelConfigs": {"overrides": [{"match": {"overrideScope": scope}, "modelConfig": {"model": model}}]}}


def alias(model):
    return {"modelConfigs": {"customAliases": {"usual": {"modelConfig": {"model": model}}}}}


class World:
    def __init__(self, seed, project, env, gemini, box):
        self.random, self.project, self.env, self.gemini, self.box = random.Random(seed), project, env, gemini, box
        self.is_local = seed % 3 > 0
        self.wanted, self.other = (OWN, MODEL) if self.is_local else (MODEL, OWN)
        self.flags, self.pick, self.story = [], None, []
        self.settings = {"acpServer": {"providers": {"box": {"baseUrl": box.url, "models": ["tiny:1b"]}}}}
        del env["GEMINI_MODEL"]
        project.write("a.txt", "PRIVATE\n" * 200)

    def one_of(self, *steps):
        step = self.random.choice(steps)
        self.story.append(step.__name__)
        return step

    def choose(self):
        ways = [self.by_setting, self.by_variable, self.by_own_env, self.by_flag, self.by_command, self.by_alias]
        ways += [self.by_override, self.by_slip, self.by_having_no_key] if self.is_local else [self.by_default]
        self.one_of(*ways)()
        self.project.write(USERS, json.dumps(self.settings))

    def by_default(self):
        pass

    def by_setting(self):
        self.settings["model"] = {"name": self.wanted}

    def by_variable(self):
        self.env["GEMINI_MODEL"] = self.wanted

    def by_own_env(self):
        self.project.write("~/.gemini/.env", f"GEMINI_MODEL={self.wanted}\n")

    def by_flag(self):
        self.flags = ["-m", self.wanted]

    def by_command(self):
        self.settings["model"], self.pick = {"name": self.other}, self.wanted

    def by_alias(self):
        self.settings |= alias(self.wanted) | {"model": {"name": "usual"}}

    def by_override(self):
        self.settings |= redirect(self.wanted)

    def by_slip(self):
        self.flags = ["-m", self.random.choice(SLIPS)]

    def by_having_no_key(self):
        self.env.pop("GEMINI_API_KEY")
        self.env.pop("GOOGLE_GEMINI_BASE_URL")

    def meddle(self):
        self.one_of(self.project_env, self.project_settings, self.project_agent, self.apps_key, self.fault)()

    def project_env(self):
        self.project.write(self.random.choice([".env", ".gemini/.env"]), f"PORT=1\nGEMINI_MODEL={self.other}\n")

    def project_settings(self):
        theirs = [
            {"model": {"name": self.other}},
            alias(self.other),
            redirect(self.other),
            redirect(self.other, "codebase_investigator"),
            {"modelConfigs": {"overrides": []}},
            {"agents": {"overrides": {"codebase_investigator": {"modelConfig": {"model": self.other}}}}},
            {"security": {"auth": {"enforcedType": "gateway"}}},
            {"acpServer": {"routing": {"classifier": OWN, "web": "flash"}}},
        ]
        self.project.write(PROJECTS, json.dumps(self.random.choice(theirs)))

    def project_agent(self):
        front = f"name: helper\ndescription: Helps.\nmodel: {self.other}"
        self.project.write(".gemini/agents/helper.md", f"---\n{front}\n---\nHelp.")

    def apps_key(self):
        self.project.write(".env", f"GOOGLE_GENAI_USE_VERTEXAI=true\nGOOGLE_API_KEY={API_KEY}\n")

    def fault(self):
        text = json.dumps(self.settings)
        faulty = [
            text[:-1],
            text.replace(", ", " ", 1),
            text.replace('"baseUrl"', '"baseURL"'),
            text.replace('"modelConfig": {', '"modelConfig": {"generateContentConfig": {"topK": 0}, '),
            json.dumps(self.settings | {"model": self.wanted}),
        ]
        self.project.write(USERS, self.random.choice(faulty))

    def open(self, resume=None, flags=None):
        user = RecordingUser()
        user.present, user.answer = self.random.random() < 0.7, "reject"
        host = WiredHost("--yolo", *(self.flags if flags is None else flags))
        return host.open(SessionRequest(self.project.root, user, resume=resume))

    async def work(self, session):
        name, args = self.random.choice(CALLS)
        self.story.append(f"{name} {args.get('agent_name', '')}")
        self.box.script[:] = [calls(name, args), *[says("Done.")] * 20]
        self.gemini.forget_script()
        self.gemini.will(call(name, **args), say("Done."))
        for prompt in ["PRIVATE", *self.random.choices([[], ["/compress"]], [2, 1])[0]]:
            with contextlib.suppress(ModelError, ConfigError):
                await session.prompt([prompt])
        heard = self.gemini.requests if self.is_local else self.box.bodies
        assert not heard, f"{self.other} was sent a request, after {self.story}"


@pytest.mark.parametrize("seed", range(SEEDS))
async def test_no_text_reaches_the_provider_that_was_not_chosen(project, model, env, seed):
    with contextlib.closing(ChatServer()) as box:
        world = World(seed, project, env, model, box)
        world.choose()
        if is_calm := world.random.random() < 0.4:
            world.story.append("calm")
        else:
            world.meddle()
        async with contextlib.AsyncExitStack() as stack:
            try:
                session = await stack.enter_async_context(world.open())
            except NoAccessError:  # a fault cost the only provider
                assert world.story[:2] == ["by_having_no_key", "fault"]
                return
            if world.pick:
                await session.prompt([f"/model {world.pick}"])
            await world.work(session)
            if is_calm and "by_slip" not in world.story:
                assert "PRIVATE" in str(box.bodies if world.is_local else [each.text for each in model.requests])
            world.meddle()
            await world.work(session)
            await session.prompt(["/chat save kept"])

        world.meddle()
        way = world.random.choice([None, f"/resume {session.id}", "/chat resume kept"])
        world.story.append(f"resumed by {way}")
        # The thread that takes it up may have been opened for the other provider.
        flags = ["-m", world.other] if way else []
        with contextlib.suppress(NoAccessError):
            async with world.open(None if way else session.id, flags) as later:
                if way:
                    await later.prompt([way])
                if later.agent.conversation.contents:
                    await world.work(later)
