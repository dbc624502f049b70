"""One run of `bot metrics`: restore the history, measure, compare and record."""

from collections.abc import Callable, Mapping
from datetime import datetime
from pathlib import Path

import webencodings

from acp_server.base.private_files import write_atomically
from acp_server.bot import FOLDER
from acp_server.bot.metrics import history
from acp_server.bot.metrics.activity import Activity
from acp_server.bot.metrics.artifact import ARTIFACT, LESSONS, BrainData, fetch_brain_data
from acp_server.bot.metrics.custom import custom_metrics
from acp_server.bot.metrics.groups import GROUPS
from acp_server.bot.scripts import DEFAULT_TIMEOUT_SECONDS
from acp_server.github.client import GitHub, GitHubError, RateLimitError
from acp_server.github.repository import NoRepositoryError, Repository, find_repository

FORMER_LESSONS = f"{history.HISTORY}/lessons-learned-prev.md"
Say = Callable[[str], None]


def collect(
    root: Path,
    github: GitHub,
    environment: Mapping[str, str],
    now: datetime,
    say: Say,
    timeout: float = DEFAULT_TIMEOUT_SECONDS,
) -> history.Snapshot:
    folder = root / FOLDER
    earlier = history.read_timeseries(folder / history.TIMESERIES)
    former = _bytes_of(folder / history.SNAPSHOT)
    snapshot: dict[str, float | str] = {}
    if repository := _reachable(root, github, environment, say):
        if data := _fetch(github, repository, say, in_workflow=environment.get("GITHUB_ACTIONS") == "true"):
            text = webencodings.decode(data.files.get(history.TIMESERIES, b""), "utf-8")[0]
            fetched = history.parse_timeseries(text, f"{history.TIMESERIES} in the {ARTIFACT} of run {data.run}")
            if not earlier or (fetched and fetched[-1].at > earlier[-1].at):
                former = data.files.get(history.SNAPSHOT, former)
            earlier = history.merged(fetched, history.beyond(fetched, earlier))
            _restore_lessons(folder, data, say)
        snapshot |= _built_in(Activity(github, repository, now, say), say)
    for name, value in custom_metrics(root, environment, timeout, say):
        if name in snapshot:
            say(f"{name} was given twice, and the first value is kept. Rename the other.")
        snapshot.setdefault(name, value)
    if former is not None and snapshot:
        write_atomically(folder / history.FORMER_SNAPSHOT, former)
    return history.record(folder, snapshot, earlier, now)


def _reachable(root: Path, github: GitHub, environment: Mapping[str, str], say: Say) -> Repository | None:
    try:
        repository = find_repository(root, environment)
    except NoRepositoryError as error:
        say(f"{error} Going on with what is local.")
        return None
    if not github.token:
        say("There is no GitHub token: set GH_TOKEN, or run `gh auth login`. Going on with what is local.")
        return None
    return repository


def _fetch(github: GitHub, repository: Repository, say: Say, *, in_workflow: bool) -> BrainData | None:
    try:
        data = fetch_brain_data(github, repository)
    except GitHubError as error:
        if in_workflow and error.status != 404:
            raise  # or this run's artifact, which knows nothing, would take the place of the last one
        say(f"No earlier Brain run could be fetched. {error} Going on with the local history.")
        return None
    say(
        f"Restored the history of run {data.run}." if data else "No earlier Brain run. Going on with the local history."
    )
    return data


def _restore_lessons(folder: Path, data: BrainData, say: Say) -> None:
    local, fetched = _bytes_of(folder / LESSONS), data.files.get(LESSONS)
    if fetched is None or fetched == local:
        return
    if local:
        write_atomically(folder / FORMER_LESSONS, local)
        say(f"The local {LESSONS} is kept as {FOLDER}/{FORMER_LESSONS}.")
    write_atomically(folder / LESSONS, fetched)


def _built_in(activity: Activity, say: Say) -> dict[str, float]:
    found: dict[str, float] = {}
    for group in GROUPS:
        try:
            found |= {name: round(value, 2) for name, value in group(activity)}
        except GitHubError as error:
            # The first group's query is the simplest, so if it fails the rest would too.
            if isinstance(error, RateLimitError) or error.status == 401 or group is GROUPS[0]:
                say(f"The remaining built-in metrics are left out. {error}")
                break
            say(f"The {group.__name__} metrics are left out. {error}")
    return found


def _bytes_of(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None
