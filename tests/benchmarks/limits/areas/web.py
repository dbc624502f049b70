import gzip
import threading
import time

from tests.benchmarks.limits.trials import after, exactly, naming, saying, trial
from tests.bot.github_stand_in import Reply
from tests.support.gemini import call


async def fetched(bench, answer, count=1, more=""):
    """What the model gets for that many URLs of a site that gives this answer."""
    site = bench.site()
    site.route("GET", r"/(\d+)", answer)
    allowed = {"webFetch": {"allowedHosts": [site.url.removeprefix("http://")]}}
    bench.settings(acpServer=allowed, tools={"truncateToolOutputThreshold": 0})
    urls = " ".join(f"{site.url}/{number}" for number in range(count))
    return await bench.result(call("web_fetch", prompt=urls + more)), site


def page(body, media_type="text/plain", **headers):
    return Reply(body, headers={"Content-Type": f"{media_type}; charset=utf-8", **headers})


@trial("features.web.download.MAX_BODY_BYTES")
async def body(bench, limit):
    html = b"<p>Early</p><!--".ljust(limit - 3) + b"--><p>Late</p>"
    said, _ = await fetched(bench, page(gzip.compress(html), "text/html", **{"Content-Encoding": "gzip"}))
    assert "Late" not in said
    return saying(said, "Cut here", "Early")


@trial("features.web.download.MAX_REDIRECTS")
async def redirects(bench, limit):
    def onwards(request):
        hops = int(request.groups[0])
        return page(b"Arrived") if hops > limit else Reply(status=302, headers={"Location": f"/{hops + 1}"})

    return naming(limit, (await fetched(bench, onwards))[0], "redirects")


@trial("features.web.download.DOWNLOAD_SECONDS", waits=30)
async def slow_page(bench, limit):
    said, _ = await fetched(bench, lambda _: threading.Event().wait())
    after(limit, bench.slowest, "Failed")
    return naming(int(limit), said)


@trial("features.web.fetch.MAX_TEXT_CHARACTERS")
async def text(bench, limit):
    said, _ = await fetched(bench, page("§".encode() * (limit + 1)))
    exactly(limit, said.count("§"), "characters")
    return saying(said, "Cut here")


@trial("features.web.fetch.MAX_MEDIA_CHARACTERS")
async def media(bench, limit):
    said, _ = await fetched(bench, page(b"\x89PNG\r\n\x1a\n".ljust(limit * 3 // 8 + 1), "image/png"), count=2)
    exactly(1, str(bench.model.turns[-1].contents).count("inlineData"), "images")
    return naming(limit, said, "too large together")


@trial("features.web.fetch.MAX_AT_ONCE")
async def at_once(bench, limit):
    running, counts = [], []

    def slowly(request):
        running.append(request)
        counts.append(len(running))
        time.sleep(1.5)
        running.pop()
        return page(b"Arrived")

    said, _ = await fetched(bench, slowly, count=limit + 1)
    exactly(limit + 1, said.count("Arrived"), "pages")
    return exactly(limit, max(counts), "at once")


@trial("features.web.urls.MAX_URLS")
async def urls(bench, limit):
    said, site = await fetched(bench, page(b"Arrived"), count=limit + 1)
    assert not site.requests
    return naming(limit, said)


@trial("features.web.urls.MAX_PROMPT_CHARACTERS")
async def prompt(bench, limit):
    said, site = await fetched(bench, page(b"Arrived"), more=" " + "a" * limit)
    assert not site.requests
    return naming(limit, said)
