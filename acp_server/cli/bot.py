"""`acp-server bot`. Each verb sets `act`, which takes the arguments and returns the exit code."""

import argparse
import os
import sys
from datetime import UTC, datetime
from pathlib import Path

from acp_server import NAME
from acp_server.base.private_files import write_atomically
from acp_server.bot import FOLDER
from acp_server.bot.install import Outcome, install, next_steps
from acp_server.bot.metrics import history
from acp_server.bot.metrics.collect import collect
from acp_server.bot.metrics.report import render
from acp_server.bot.scripts import DEFAULT_TIMEOUT_SECONDS, DRY_RUN_VARIABLE, beat
from acp_server.cli import bot_brain
from acp_server.config.files import ConfigError
from acp_server.github.client import GitHub
from acp_server.github.repository import NoRepositoryError, checkout_root, find_repository


def add_arguments(parser: argparse.ArgumentParser) -> None:
    verbs = parser.add_subparsers(dest="verb", required=True)

    init = verbs.add_parser("init", help=f"write {FOLDER}/ and two workflows")
    init.add_argument("--force", action="store_true", help="replace files that you have changed")
    init.set_defaults(act=_init)

    pulse = verbs.add_parser("pulse", help=f"run each executable in {FOLDER}/reflexes")
    pulse.set_defaults(act=_pulse)

    reflex = verbs.add_parser("reflex", help="run one of the built-in reflexes")
    reflex.add_argument("name", choices=("label", "nudge"))
    reflex.set_defaults(act=_reflex)

    metrics = verbs.add_parser("metrics", help="measure the repository, and add to its history")
    metrics.set_defaults(act=_metrics)

    report = verbs.add_parser("report", help="draw the history as one HTML page")
    report.add_argument("--history", type=Path, metavar="FILE", help=f"instead of {FOLDER}/{history.TIMESERIES}")
    report.add_argument("--out", type=Path, metavar="FILE", help=f"instead of {FOLDER}/{history.HISTORY}/report.html")
    report.set_defaults(act=_report)

    bot_brain.add_commands(verbs)

    for verb in (init, pulse, reflex):
        verb.add_argument("--dry-run", action="store_true", help="say what would be written, and write nothing")
    for verb in (pulse, metrics):
        verb.add_argument(
            "--timeout", type=_seconds, default=DEFAULT_TIMEOUT_SECONDS, metavar="SECONDS", help="for each executable"
        )


def run(arguments: argparse.Namespace) -> int:
    try:
        code: int = arguments.act(arguments)
    except OSError as error:
        if not error.filename:
            raise
        raise ConfigError(f"{error.filename}: {error.strerror}.") from error
    return code


def _init(arguments: argparse.Namespace) -> int:
    root = checkout_root(Path.cwd())
    repository = find_repository(root, os.environ)
    outcomes = install(root, force=arguments.force, dry_run=arguments.dry_run)
    for name, outcome in outcomes.items():
        print(f"{'would write' if arguments.dry_run and outcome is Outcome.WRITTEN else outcome:<13}{name}")
    if Outcome.KEPT in outcomes.values() and not arguments.force:
        print("\nThe files that were kept differ from ours. --force replaces them.")
    print(f"\n{next_steps(str(repository))}", end="")
    return 0


def _pulse(arguments: argparse.Namespace) -> int:
    failed = beat(checkout_root(Path.cwd()), os.environ, arguments.timeout, _say, dry_run=_is_dry(arguments))
    if failed:
        raise ConfigError(f"these reflexes failed: {', '.join(failed)}.")
    return 0


def _reflex(arguments: argparse.Namespace) -> int:
    from acp_server.bot.pulse.settings import read_settings

    root = checkout_root(Path.cwd())
    repository, settings = find_repository(root, os.environ), read_settings(root)
    with GitHub.from_environment(os.environ, dry_run=_is_dry(arguments)) as github:
        if arguments.name == "nudge":
            from acp_server.bot.pulse.nudge import nudge_authors

            nudge_authors(github, repository, settings.nudge, _now(), print)
            return 0
        from acp_server.app.labeller import labeller
        from acp_server.bot.pulse.label import label_new_issues

        with labeller(root, settings.label.model, print) as ask:
            return 0 if label_new_issues(github, repository, settings.label, ask, _now(), print) else 1


def _metrics(arguments: argparse.Namespace) -> int:
    with GitHub.from_environment(os.environ) as github:
        snapshot = collect(checkout_root(Path.cwd()), github, os.environ, _now(), _warn, arguments.timeout)
    width = max(map(len, snapshot), default=0)
    for name, value in snapshot.items():
        print(f"{name:<{width}}  {value}")
    _warn(
        f"Wrote {FOLDER}/{history.SNAPSHOT}." if snapshot else "Nothing could be measured, so no snapshot was written."
    )
    return 0


def _report(arguments: argparse.Namespace) -> int:
    root = checkout_root(Path.cwd())
    source = arguments.history or root / FOLDER / history.TIMESERIES
    if not (samples := history.read_timeseries(source)):
        raise ConfigError(f"There is no history in {source}. Run `{NAME} bot metrics` first.")
    try:
        title = str(find_repository(root, os.environ))
    except NoRepositoryError:
        title = root.name
    page = arguments.out or root / FOLDER / history.HISTORY / "report.html"
    if page.exists() and (not page.is_file() or page.samefile(source)):
        raise ConfigError(f"The page cannot take the place of {page}. Give --out the name of an HTML file.")
    write_atomically(page, render(samples, title).encode())
    print(page)
    return 0


def _is_dry(arguments: argparse.Namespace) -> bool:
    return bool(arguments.dry_run or os.environ.get(DRY_RUN_VARIABLE))


def _seconds(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) <= 86_400:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 to 86400")
    return int(text)


def _now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


def _say(text: str) -> None:
    print(text, flush=True)  # before a script writes to the same stream


def _warn(text: str) -> None:
    print(text, file=sys.stderr)
