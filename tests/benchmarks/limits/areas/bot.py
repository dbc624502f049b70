import json

from acp_server.bot.publish.parcel import Change, Manifest, Parcel, pack
from tests.benchmarks.limits.trials import after, naming, saying, trial
from tests.bot.forge import API, Forge
from tests.bot.github_stand_in import REPOSITORY, TOKEN, Reply


def forge_of(bench):
    github = bench.site(token=TOKEN)
    bench.project.env |= github.environment
    with bench.at_home():
        return Forge(bench.project, github)


async def nudging(bench, answer):
    github = forge_of(bench).github
    github.route("GET", f"{API}/issues", lambda request: answer(github, request))
    await bench.project.run(*bench.project.command, "bot", "init")
    return await bench.refusal("bot", "reflex", "nudge")


def adding(path, line="text"):
    return f"diff --git a/{path} b/{path}\nnew file mode 100644\n--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+{line}\n"


async def publishing(bench, patch, description="It helps."):
    forge, folder = forge_of(bench), bench.path("~/parcel")
    change = Change(branch="acp-bot/change-1", title="Add files", description="It helps.")
    change = change.model_copy(update={"description": description})  # which is not validated
    digest = pack(Parcel(Manifest(repository=REPOSITORY, change=change), patch.encode()), folder)
    said = await bench.refusal("bot", "publish", "--from", folder, "--approved", digest)
    assert (list(forge.branches), forge.github.writes) == (["main"], [])
    return said


@trial("github.client.MAX_RESPONSE_BYTES")
async def response(bench, limit):
    return naming(limit, await nudging(bench, lambda *_: b"[]".ljust(limit + 1)))


@trial("github.client.MAX_PAGES")
async def pages(bench, limit):
    def page(github, request):
        number = int(request.query.get("page", 1))
        link = {"Link": f'<{github.url}{request.path}?page={number + 1}>; rel="next"'}
        return Reply([], headers=link if number <= limit else {})

    return naming(limit, await nudging(bench, page))


@trial("bot.publish.inspection.MAX_FILES")
async def files(bench, limit):
    return naming(limit, await publishing(bench, "".join(adding(f"file{number}") for number in range(limit + 1))))


@trial("bot.publish.inspection.MAX_PATCH_BYTES")
async def patch(bench, limit):
    return naming(limit, await publishing(bench, adding("a", "a" * limit)))


@trial("bot.publish.parcel.MAX_FILE_BYTES")
async def file(bench, limit):
    return naming(limit, await publishing(bench, " " * (limit + 1)))


@trial("bot.publish.parcel.MAX_TEXT_LENGTH")
async def description(bench, limit):
    return naming(limit, await publishing(bench, adding("a"), "a" * (limit + 1)))


@trial("github.client.LONGEST_WAIT_SECONDS")
async def rate(bench, limit):
    reply = Reply({"message": "Slow down"}, 429, {"Retry-After": limit + 1})
    return saying(await nudging(bench, lambda *_: reply), "rate limit is used up")


@trial("github.client.TIMEOUT_SECONDS", waits=60)
async def silence(bench, limit):
    """Through an update of an extension, which makes one attempt where the bot makes several."""
    url = bench.silent_address()
    bench.project.env |= {"GITHUB_API_URL": url, "GH_TOKEN": TOKEN}
    folder = "~/.gemini/extensions/tool"
    bench.write(f"{folder}/gemini-extension.json", json.dumps({"name": "tool", "version": "1"}))
    origin = {"source": f"{url}/shop/tool.git", "type": "github-release"}
    bench.write(f"{folder}/.gemini-extension-install.json", json.dumps(origin))
    said = await bench.refusal("extensions", "update", "tool")
    after(limit, bench.slowest, "Failed")
    return saying(said, "timed out")


async def measuring(bench, limit, script):
    bench.project.env |= bench.site(token=TOKEN).environment
    bench.script(".acp-bot/metrics/fit", "echo fit,1")
    bench.script(".acp-bot/metrics/wordy", script)
    with bench.timed():
        done = await bench.project.run(*bench.project.command, "bot", "metrics")
    history = "".join(file.read_text() for file in bench.path(".acp-bot").rglob("*.csv"))
    assert ("fit" in history, "wordy" in history) == (True, False), history
    return naming(limit, done.stdout + done.stderr, "left out")


@trial("bot.metrics.custom.MAX_OUTPUT_BYTES")
async def metric_output(bench, limit):
    return await measuring(bench, limit, f"printf '%{limit + 1}s' wordy,1")


@trial("bot.metrics.custom.MAX_LINES")
async def metric_lines(bench, limit):
    return await measuring(bench, limit, f"seq -f wordy%g,1 {limit + 1}")
