"""What the context steps cost for each request of a long conversation, and what folding its log costs."""

import time
import timeit

from acp_server.config.settings import Settings
from acp_server.conversations.entries import CallFinished, Prompted, Replied
from acp_server.conversations.history import History
from acp_server.features.compression import steps
from acp_server.features.compression.budget import budget_from

STEPS = 1000
RUNS = 200

history, began = History(), time.process_time()
history.add(Prompted(["Go."], [{"text": "Go."}]))
for step in range(STEPS):
    history.add(Replied([{"functionCall": {"name": "read_file", "args": {"file_path": f"{step}.py"}}}], "model"))
    history.add(CallFinished(0, "x" * (4000 if step % 14 == 0 else 200)))
print(f"Folding {len(history.contents):,} contents: {(time.process_time() - began) * 1000:.0f} ms")

for managed in (False, True):
    budget = budget_from(Settings.model_validate({"experimental": {"contextManagement": managed}}))

    def decide(budget=budget):
        steps.mask(history, budget.masking)
        if budget.managed:
            steps.limit_messages(history, budget.managed)
        steps.unanswered(history)
        steps.tokens_to_keep(history, history.tokens, 2**20, budget)

    seconds = timeit.timeit(decide, timer=time.process_time, number=RUNS) / RUNS
    print(f"Deciding, with context management {'on' if managed else 'off'}: {seconds * 1000:.2f} ms")
