import itertools

from tests.benchmarks.limits.trials import after, exactly, naming, saying, trial
from tests.support.gemini import held, read, say
from tests.support.hooks import group, printing, specific


async def told(bench, **groups):
    bench.settings(hooks={event: [each] for event, each in groups.items()})
    return await bench.prompt()


@trial("features.hooks.definitions.MAX_TIMEOUT_MS")
async def timeout(bench, limit):
    said = await told(bench, BeforeAgent=group("touch ran", timeout=limit + 1))
    assert not bench.path("ran").exists()
    return naming(limit, said)


@trial("features.hooks.definitions.MAX_MATCHER_LENGTH")
async def matcher(bench, limit):
    return naming(limit, await told(bench, BeforeTool=group("true", matcher="a" * (limit + 1))))


@trial("features.hooks.runner.MAX_OUTPUT_BYTES")
async def output(bench, limit):
    return naming(limit, await told(bench, BeforeAgent=group(f"head -c {limit + 1} /dev/zero")))


@trial("features.hooks.runner.MAX_HOOKS_AT_ONCE")
async def at_once(bench, limit):
    hooks = (f"echo 1 >>steps; sleep 2; echo -1 >>steps # {number}" for number in range(limit + 1))
    await told(bench, BeforeAgent=group(*hooks))
    steps = list(map(int, bench.path("steps").read_text().split()))
    exactly(limit + 1, steps.count(-1), "finished")
    return exactly(limit, max(itertools.accumulate(steps)), "at once")


@trial("features.hooks.plugin.MAX_TAIL_CALLS")
async def tail_calls(bench, limit):
    tail = specific(tailToolCallRequest={"name": "read_file", "args": {"file_path": "a.txt"}})
    bench.model.will(read(bench.write("a.txt", "a\n")))
    said = await told(bench, AfterTool=group(f"echo >>runs; {printing(tail)}"))
    exactly(limit, bench.path("runs").stat().st_size - 1, "tail calls")
    return naming(limit, said)


@trial("features.hooks.plugin.MAX_RETRIES")
async def retries(bench, limit):
    said = await told(bench, AfterAgent=group(printing({"decision": "deny", "reason": "Add tests."})))
    exactly(limit, len(bench.model.turns) - 1, "retries")
    return naming(limit, said)


@trial("features.hooks.plugin.SESSION_END_SECONDS", waits=3)
async def slow_goodbye(bench, limit):
    bench.settings(hooks={"SessionEnd": [group("touch began; sleep 60; touch ended")]})
    with bench.timed():
        await bench.project.run(*bench.project.command, "-p", "Go.")
    assert (bench.path("began").exists(), bench.path("ended").exists()) == (True, False)
    return after(limit, bench.slowest, "Stopped")


@trial("agent.steering.LEFT_OVER_SECONDS", waits=5)
async def left_over_steering(bench, limit):
    bench.settings(hooks={"BeforeAgent": [group("if grep -q pears; then sleep 60; fi")]})
    bench.model.will(held(say("Hm.")))
    editor = await bench.open()
    turn = editor.start_prompt("Go.")
    await editor.until(lambda: bench.model.turns)
    await editor.request("_session/steering", sessionId=editor.session_id, prompt=[{"type": "text", "text": "pears"}])
    with bench.timed():
        editor.cancel()
        await turn
    saying(editor.said, "was not passed on")
    return after(limit, bench.slowest, "Left out")
