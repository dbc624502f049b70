"""Whatever happens to a conversation, the API takes its next request. Set SURVIVAL_SEEDS for a longer run."""

import asyncio
import contextlib
import itertools
import os
import random

import pytest

from acp_server.agent.plugin import Plugin
from acp_server.agent.prompt import Media
from acp_server.config.settings import Settings
from acp_server.conversations.compaction import Shortened, Summarised
from acp_server.conversations.conversation import Conversation
from acp_server.conversations.entries import Retracted, Rewound, Unsigned
from acp_server.models.access import find_access
from acp_server.models.available import own_models
from acp_server.models.dispatcher import OwnEndpoints
from acp_server.models.errors import ModelError
from acp_server.models.gemini import Gemini
from tests.support import gemini as api
from tests.support.context import chat_with_context, spill
from tests.support.every_api import first_model

SEEDS = range(int(os.environ.get("SURVIVAL_SEEDS", "12")))
MASKING = {"outputMasking": {"protectionThresholdTokens": 1000, "minPrunableThresholdTokens": 1500}}
LIMITS = {"normalMaxTokens": 400, "retainedMaxTokens": 3000}
SETTINGS = [
    {},
    {"model": {"compressionThreshold": 0.005}},
    {"experimental": {"contextManagement": True}, "contextManagement": {"tools": MASKING}},
    {
        "experimental": {"generalistProfile": True},
        "contextManagement": {"historyWindow": {"maxTokens": 4000, "retainedTokens": 1500}, "messageLimits": LIMITS},
    },
]


def a_call(rng):
    return rng.choice(
        [
            spill(f"output{rng.random()}", rng.choice([10, 3000, 9000, 50_000]), images=rng.choice([0, 0, 2])),
            api.write(f"new{rng.random()}.txt", "text\n" * rng.choice([1, 1000])),
            api.read("missing.txt"),
            api.raw({"functionCall": {"name": 7, "args": "\ud800"}}),
        ]
    )


def a_reply(rng):
    words = api.say("Words. " * rng.choice([1, 600]))
    calls = api.together(
        rng.choice([words, api.think("Hm."), api.raw()]), *(a_call(rng) for _ in range(rng.randint(1, 3)))
    )
    faults = [
        api.dropped(calls),
        api.fail(503, "UNAVAILABLE", "Busy."),
        api.fail_midstream(calls, 500, "INTERNAL", "Oops."),
        api.fail(400, "INVALID_ARGUMENT", "No."),
        api.fail(413, "", "Too large."),
        api.fail(429, "RESOURCE_EXHAUSTED", "Spent.", api.quota_failure("PerDay")),
        api.finish(rng.choice(["MAX_TOKENS", "SAFETY", "MALFORMED_FUNCTION_CALL", "NEW", None]), calls),
        api.blocked("OTHER"),
        api.think("Only thoughts."),
        api.raw({"text": 7}),
        api.raw({"text": "Signed. " * 600, "thoughtSignature": f"c2ln{rng.randrange(10**8):08}"}),
    ]
    return rng.choices([calls, words, rng.choice(faults)], [6, 1, 3])[0]


class Nagging(Plugin):
    def __init__(self, rng):
        self._rng = rng

    async def before_step(self, agent):
        if self._rng.random() < 0.2:
            agent.remind("A file changed.")


class Switching:
    """A `Model` that goes to any API at any request, through the real SDKs, and now and then cancels in mid-reply."""

    def __init__(self, env, other_apis):
        self.gemini, self.endpoints = Gemini(find_access(env)), OwnEndpoints(env)
        self._models = own_models(Settings.model_validate({"acpServer": {"providers": other_apis.providers}}))
        self.steps = []  # the API of each, and whether it came in mid-turn

    def take_over(self, chat, rng):
        chat.agent.model, self._chat, self._rng, self._model = self, chat, rng, None

    async def stream(self, request):
        if self._rng.random() < 0.6:
            self._model = self._rng.choice([None, None, self._models[first_model("chat")], *self._models.values()])
        own = self._model
        if not request.aside:
            self.steps.append((own.provider.api if own else "gemini", "functionResponse" in str(request.contents[-1])))
        async with contextlib.aclosing(
            self.endpoints.stream(request, own) if own else self.gemini.stream(request)
        ) as chunks:
            async for chunk in chunks:
                yield chunk
                if self._rng.random() < 0.01:
                    self._chat.cancel()


async def a_turn(rng, chat, model):
    model.forget_script()
    model.will(*(a_reply(rng) for _ in range(rng.randint(1, 6))))
    model.aside(rng.choice([api.say("Brief."), api.say("Wordy. " * 9000), api.fail(400, "INVALID_ARGUMENT", "No.")]))
    chat.user.answer = lambda card, options: rng.choice(["allow", "reject", "cancelled"])
    prompts = [["Go."], ["Go."], ["Long. " * 2000], ["Look.", Media("image/png", "QUJD")], ["/compress"]]
    turn = chat.start_prompt(*rng.choice(prompts))
    if rng.random() < 0.3 and not isinstance(chat.agent.model, Switching):  # over sockets, no seed would repeat this
        for _ in range(rng.randrange(40)):
            await asyncio.sleep(0)
        chat.cancel()
    with contextlib.suppress(ModelError):
        await turn


class Background:
    """Stands for the session's task group, in which summaries are prepared ahead."""

    def __init__(self):
        self.started = []

    def start_soon(self, work, *args):
        self.started.append(asyncio.create_task(work(*args)))


async def live(seed, model, root, switching=None, tasks=None):
    rng = random.Random(seed)
    chat = chat_with_context(model, root, Nagging(rng), tasks=tasks, **SETTINGS[seed % len(SETTINGS)])
    model.context_window, model.gives_call_ids = rng.choice([None, 6000, 15_000]), rng.random() < 0.8
    conversation = chat.agent.conversation
    if switching:
        switching.take_over(chat, rng)
    for _ in range(14):
        await a_turn(rng, chat, model)
        if rng.random() < 0.2:  # to any place at all, as a kill would leave it
            conversation.append(Rewound(rng.randint(0, len(conversation.entries))))
        if rng.random() < 0.1:
            model.invalidate_signatures()
        assert not model.refusals, f"seed {seed}"

    if switching:
        chat.agent.model = switching.gemini
    model.forget_script()
    model.will(api.say("Still here."))
    assert await chat.prompt("Are you there?") == "end_turn", f"seed {seed}"
    assert "Are you there?" in model.turns[-1].text, f"seed {seed}"
    model.requests.clear()
    return conversation


async def test_no_mix_of_faults_cancels_rejections_compression_and_rewinds_ends_a_conversation(model, project):
    kinds, tasks = set(), Background()
    for seed in SEEDS:
        conversation, reloaded = await live(seed, model, project.root, tasks=tasks), Conversation()
        await asyncio.gather(*tasks.started)
        for entry in conversation.entries:
            reloaded.append(entry)
        assert reloaded.contents == conversation.contents, f"seed {seed}"
        assert conversation.history.tokens == sum(message.tokens for message in conversation.history.messages)
        kinds |= set(map(type, conversation.entries))
    assert {Shortened, Summarised, Rewound, Retracted, Unsigned} <= kinds
    assert tasks.started


@pytest.mark.slow
async def test_nor_does_any_such_mix_with_moves_among_all_four_apis(model, other_apis, project, env):
    switching, kinds = Switching(env, other_apis), set()
    for seed in SEEDS:
        kinds |= set(map(type, (await live(seed, model, project.root, switching)).entries))
        assert not other_apis.refusals, f"seed {seed}"
    await switching.gemini.aclose()
    await switching.endpoints.aclose()

    moves = {(old, new) for (old, _), (new, in_mid_turn) in itertools.pairwise(switching.steps) if in_mid_turn}
    assert len(moves) == 4 * 4
    assert {Shortened, Summarised, Rewound, Retracted, Unsigned} <= kinds
    sent = {name: b"".join(server.raw_bodies) for name, server in other_apis.servers.items()}
    assert [name for name in sent if b'"signature"' in sent[name]] == ["anthropic"]
    assert [name for name in sent if b'"encrypted_content"' in sent[name]] == ["responses"]
