"""`acp-server bot brain` and `bot publish`. Each imports its code when it runs, so publishing loads no agent."""

import argparse
import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from acp_server.agent.options import SessionOptions
from acp_server.app.host import LocalHost
from acp_server.github.client import GitHub
from acp_server.github.repository import checkout_root, find_repository
from acp_server.policy.modes import Mode

if TYPE_CHECKING:
    from acp_server.agent.host import Host

_TOKEN_VARIABLES = ("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")


def add_commands(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    brain = subparsers.add_parser("brain", help="find one improvement and review it, writing nothing to GitHub")
    brain.add_argument("--issue", type=_number, metavar="N", help="help with this issue or pull request")
    brain.add_argument("--comment", type=_number, metavar="ID", help="answer this comment, if a maintainer wrote it")
    brain.add_argument("--clear-memory", action="store_true", help="start the lessons afresh")
    brain.add_argument("--enable-prs", action="store_true", help="let it propose a change")
    brain.add_argument("--out", type=Path, required=True, metavar="DIR", help="where to put what was approved")
    brain.set_defaults(act=_brain)

    publish = subparsers.add_parser("publish", help="push what the Brain approved, and post its reply")
    publish.add_argument("--from", dest="folder", type=Path, required=True, metavar="DIR", help="the Brain's --out")
    publish.add_argument("--approved", required=True, metavar="DIGEST", help="the digest that the Brain gave")
    publish.add_argument("--dry-run", action="store_true", help="check it all, and say what would be written")
    publish.set_defaults(act=_publish)


def _brain(arguments: argparse.Namespace) -> int:
    from acp_server.bot.brain.conversation import Conversations
    from acp_server.bot.brain.evidence import Evidence
    from acp_server.bot.brain.occasion import NotCalledError, find_occasion
    from acp_server.bot.brain.run import Brain
    from acp_server.bot.publish.parcel import clear, pack

    root, parcel = checkout_root(Path.cwd()), None
    repository = find_repository(root, os.environ)
    # As a dry run, the client sends no write, whatever the token would allow.
    with GitHub.from_environment(os.environ, dry_run=True) as github:
        clear(arguments.out)
        secrets = _secrets(github)
        try:
            occasion = find_occasion(github, repository, arguments.issue, arguments.comment)
        except NotCalledError as reason:
            _say(str(reason))
        else:
            conversations = Conversations(_hosts(secrets), _say)
            brain = Brain(root, occasion, Evidence(github, repository), conversations, secrets, _say)
            with _unattended_environment():
                parcel = brain.run(enable_prs=arguments.enable_prs, clear_memory=arguments.clear_memory)
        line = f"approved={pack(parcel, arguments.out) if parcel else ''}"
        print(line)
        if outputs := os.environ.get("GITHUB_OUTPUT"):
            with open(outputs, "a", encoding="utf-8") as file:
                print(line, file=file)
    return 0


def _publish(arguments: argparse.Namespace) -> int:
    from acp_server.bot.publish.parcel import unpack
    from acp_server.bot.publish.publisher import Publisher

    parcel = unpack(arguments.folder, arguments.approved)
    repository = find_repository(checkout_root(Path.cwd()), os.environ)
    with GitHub.from_environment(os.environ, dry_run=arguments.dry_run) as github:
        Publisher(github, repository, _secrets(github), _say).publish(parcel)
    return 0


def _hosts(secrets: Sequence[str]) -> Callable[[Sequence[Path]], "Host"]:
    def host(policies: Sequence[Path]) -> "Host":
        # At both tiers, since a machine that has an admin's policies ignores --admin-policy.
        files = [str(path) for path in policies]
        made = LocalHost(
            SessionOptions(approval_mode=Mode.DEFAULT, extensions=["none"], policy=files, admin_policy=files)
        )
        made.redactor.learn(*secrets)
        return made

    return host


@contextlib.contextmanager
def _unattended_environment() -> Iterator[None]:
    """No child inherits GitHub's token, and the repository's own hooks, servers and settings stay off."""
    before = {name: os.environ.pop(name, None) for name in (*_TOKEN_VARIABLES, "GEMINI_RESTRICTED_MODE")}
    os.environ["GEMINI_RESTRICTED_MODE"] = "true"
    try:
        yield
    finally:
        del os.environ["GEMINI_RESTRICTED_MODE"]
        os.environ.update({name: value for name, value in before.items() if value is not None})


def _secrets(github: GitHub) -> list[str]:
    named = (value for name, value in os.environ.items() if name in _TOKEN_VARIABLES or name.endswith("_API_KEY"))
    return [secret.strip() for secret in (github.token, *named) if secret]


def _say(text: str) -> None:
    """On one line that starts with our words, so that Actions finds no workflow command in a model's."""
    line = "".join(letter if letter.isprintable() else " " for letter in text).replace("##[", "## [")
    print(line, flush=True)


def _number(text: str) -> int | None:
    """A workflow passes an input that was left blank as an empty word."""
    digits = text.strip().removeprefix("#")
    if digits and not (digits.isdecimal() and int(digits)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(digits) if digits else None
