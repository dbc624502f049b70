"""What the last Brain run left for the next one. One that failed after measuring has lessons too."""

import io
import itertools
import zipfile
import zlib
from collections.abc import Iterator

from acp_server.base.values import value_type
from acp_server.bot import FOLDER
from acp_server.bot.metrics.history import SNAPSHOT, TIMESERIES
from acp_server.config.files import MAX_CONFIG_BYTES, ConfigError
from acp_server.github.client import GitHub
from acp_server.github.repository import Repository

WORKFLOW = "acp-bot-brain.yml"
ARTIFACT = "brain-data"
LESSONS = "lessons-learned.md"
MAX_RUNS_SEARCHED = 30  # of each outcome, so that a spell of failures cannot hide the last success
#: A pull request from a fork can run a workflow of the same name, and so plant lessons. It cannot cause these events.
_OWN_EVENTS = ("schedule", "issue_comment", "workflow_dispatch")


@value_type
class BrainData:
    run: int
    files: dict[str, bytes]  # by path under the bot's folder


def fetch_brain_data(github: GitHub, repository: Repository) -> BrainData | None:
    actions = f"{repository.path}/actions"
    for run in sorted(_finished_runs(github, actions), reverse=True):
        for artifact in github.pages(f"{actions}/runs/{run}/artifacts", "artifacts", name=ARTIFACT):
            if artifact["name"] == ARTIFACT and not artifact["expired"]:
                return BrainData(run, _unpack(github.download(f"{actions}/artifacts/{artifact['id']}/zip")))
    return None


def _finished_runs(github: GitHub, actions: str) -> Iterator[int]:
    """Their ids. `completed` would also list a skipped run for every comment in the repository."""
    for outcome in ("success", "failure"):
        runs = github.pages(f"{actions}/workflows/{WORKFLOW}/runs", "workflow_runs", status=outcome)
        yield from itertools.islice((run["id"] for run in runs if run["event"] in _OWN_EVENTS), MAX_RUNS_SEARCHED)


def _unpack(archive: bytes) -> dict[str, bytes]:
    """Only files that we name are taken, so the archive chooses no path."""
    files = {}
    try:
        with zipfile.ZipFile(io.BytesIO(archive)) as opened:
            for member in opened.infolist():
                if (name := member.filename.removeprefix(f"{FOLDER}/")) not in (SNAPSHOT, TIMESERIES, LESSONS):
                    continue
                if member.file_size > MAX_CONFIG_BYTES:
                    raise zipfile.BadZipFile(f"{name} is over {MAX_CONFIG_BYTES // 1_000_000} MB")
                files[name] = opened.read(member)
    except (zipfile.BadZipFile, zlib.error) as error:
        raise ConfigError(f"The {ARTIFACT} artifact cannot be read ({error}). Delete it from its run.") from error
    return files
