from acp_server.agent.plugin import Plugin
from tests.support.gemini import read, say
from tests.support.inprocess import Chat


class Count:
    calls = 0


async def test_what_a_plugin_keeps_lasts_as_long_as_the_call_the_turn_or_the_agent(model, project):
    counts = []

    class Counting(Plugin):
        async def before_call(self, agent, call):
            for owner in (call, agent.turn, agent):
                owner.state[Count].calls += 1

        async def after_call(self, agent, call, result):
            counts.append([owner.state[Count].calls for owner in (call, agent.turn, agent)])
            return result

    project.write("a.txt", "A\n")
    chat = Chat(model, project.root, Counting())
    model.will(read("a.txt"), read("a.txt"), say("Twice."), read("a.txt"), say("Once."))

    await chat.prompt("Read.")
    await chat.prompt("Again.")

    assert counts == [[1, 1, 1], [1, 2, 2], [1, 1, 3]]
