"""The built-in metrics, as arithmetic on a repository's activity. An average of nothing is left out."""

import statistics
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from pathlib import PurePosixPath

from acp_server.bot.metrics.activity import SAMPLE, WEEK, Activity, Remark, Thread

Figures = Iterator[tuple[str, float]]
COSTLIEST_WORKFLOWS = 10
_MINUTE, _HOUR, _DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)


def open_issues(activity: Activity) -> Figures:
    yield "open_issues", activity.open_counts[0]


def open_pull_requests(activity: Activity) -> Figures:
    yield "open_prs", activity.open_counts[1]


def latency(activity: Activity) -> Figures:
    for kind, finished in (("pr", activity.merged), ("issue", activity.closed)):
        for who, threads in _by_author(finished[:SAMPLE]):
            hours = [(thread.finished - thread.opened) / _HOUR for thread in threads]
            yield from _summary(f"latency_{kind}_{who}_hours", statistics.mean, hours)


def throughput(activity: Activity) -> Figures:
    for kind, finished in (("pr", activity.merged), ("issue", activity.closed)):
        for who, threads in _by_author([thread for thread in finished if thread.finished >= activity.now - WEEK]):
            yield f"throughput_{kind}_{who}_per_day", len(threads) / WEEK.days


def time_to_first_response(activity: Activity) -> Figures:
    by_people = [thread for thread in activity.newest if not thread.author.is_bot]
    for who, threads in _by_author(by_people):
        hours = [
            (min(remark.at for remark in responses) - thread.opened) / _HOUR
            for thread in threads
            if (responses := _responses(thread))
        ]
        yield from _summary(f"time_to_first_response_{who}_hours", statistics.mean, hours)
    yield "time_to_first_response_unanswered", sum(not _responses(thread) for thread in by_people)


def backlog_age(activity: Activity) -> Figures:
    days = [(activity.now - opened) / _DAY for opened in activity.open_since]
    yield from _summary("backlog_age_mean_days", statistics.mean, days)
    yield from _summary("backlog_age_median_days", statistics.median, days)
    yield from _summary("backlog_age_oldest_days", max, days)


def actions_spend(activity: Activity) -> Figures:
    minutes: dict[str, float] = {}
    for run in activity.runs:
        minutes[run.workflow] = minutes.get(run.workflow, 0) + run.duration / _MINUTE
    yield "actions_spend_minutes", sum(minutes.values())
    for workflow in sorted(minutes, key=minutes.__getitem__, reverse=True)[:COSTLIEST_WORKFLOWS]:
        yield f"actions_spend_minutes:{workflow}", minutes[workflow]


def review_distribution(activity: Activity) -> Figures:
    loads = list(Counter(login for thread in activity.merged[:SAMPLE] for login in _reviewers(thread)).values())
    yield "review_distribution_reviewers", len(loads)
    yield from _summary("review_distribution_variance", statistics.pvariance, loads)
    yield from _summary("review_distribution_top_share", lambda loads: max(loads) / sum(loads), loads)


def domain_expertise(activity: Activity) -> Figures:
    """The share of reviews by someone who had by then changed a file in one of the same folders."""
    known: set[tuple[str, PurePosixPath]] = set()
    by_an_expert = []
    for thread in reversed(activity.merged[:SAMPLE]):
        folders = {PurePosixPath(path).parent for path in thread.paths}
        by_an_expert += [any((login, folder) in known for folder in folders) for login in _reviewers(thread)]
        known |= {(thread.author.login, folder) for folder in folders}
    yield from _summary("domain_expertise_share", statistics.fmean, by_an_expert)


def user_touches(activity: Activity) -> Figures:
    for who, threads in _by_author(activity.merged[:SAMPLE] + activity.closed[:SAMPLE]):
        touches = [sum(not remark.by.is_bot for remark in thread.remarks) for thread in threads]
        yield from _summary(f"user_touches_{who}", statistics.mean, touches)


GROUPS: tuple[Callable[[Activity], Figures], ...] = (
    open_issues,
    open_pull_requests,
    latency,
    throughput,
    time_to_first_response,
    backlog_age,
    actions_spend,
    review_distribution,
    domain_expertise,
    user_touches,
)


def _by_author(threads: list[Thread]) -> Iterator[tuple[str, list[Thread]]]:
    yield "overall", threads
    yield "maintainers", [thread for thread in threads if thread.author.is_maintainer]
    yield "community", [thread for thread in threads if not thread.author.is_maintainer and not thread.author.is_bot]


def _responses(thread: Thread) -> list[Remark]:
    return [remark for remark in thread.remarks if not remark.by.is_bot and remark.by.login != thread.author.login]


def _reviewers(thread: Thread) -> set[str]:
    return {remark.by.login for remark in _responses(thread) if remark.is_review and remark.by.is_maintainer}


def _summary(name: str, summarise: Callable[[Sequence[float]], float], values: Sequence[float]) -> Figures:
    if values:
        yield name, summarise(values)
