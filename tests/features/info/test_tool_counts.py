from acp_server.features.info.stats import Statistics
from acp_server.models.stats import Stats
from tests.support.gemini import read, replace, say
from tests.support.inprocess import Chat


async def test_the_models_calls_are_counted_by_outcome_and_a_mention_is_not(model, project):
    project.write("a.txt", "old\n")
    stats = Stats()
    chat = Chat(model, project.root, Statistics(stats))
    chat.user.answer = "reject"
    for prompt in ("Change @a.txt", "Again."):
        model.will(read("a.txt"), replace("a.txt", "old", "new"), say("No."))
        await chat.prompt(prompt)

    counts = {name: (row.succeeded, row.failed, row.stopped) for name, row in stats.tools.items()}
    assert counts == {"read_file": (2, 0, 0), "replace": (0, 0, 2)}
