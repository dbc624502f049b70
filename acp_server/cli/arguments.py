"""The flags that start the agent. They are Gemini CLI's."""

import argparse
import dataclasses
import functools
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from acp_server import NAME, VERSION
from acp_server.agent.options import SessionOptions
from acp_server.policy.modes import Mode

#: Each is a module of this package, with `add_arguments` and `run`, and is imported only when named.
SUBCOMMANDS = {
    "setup": "add the agent to an editor",
    "auth": "sign in, or out",
    "doctor": "check the install, the model and the editors",
    "config": "show each setting and where it comes from",
    "policy": "explain what the rules decide",
    "lsp": "share an editor's unsaved text, as its language server",
    "mcp": "add, remove, list, enable or disable MCP servers",
    "sessions": "list, delete or import conversations",
    "extensions": "install and manage extensions",
    "skills": "list, install or switch skills",
    "a2a": "serve this folder to other agents, over A2A",
    "bot": "tend and improve a GitHub repository",
    "completion": "print a shell's completion script",
    "demo": "watch a turn, with no account or editor",
}
_LIST_FLAGS = [
    ("--policy", "PATHS", "more policy files or folders"),
    ("--admin-policy", "PATHS", "more policy files or folders, at the admin tier"),
    ("--allowed-tools", "TOOLS", "tools that run unasked"),
    ("--allowed-mcp-server-names", "NAMES", "the MCP servers that may be used"),
    ("--include-directories", "FOLDERS", "more folders for the workspace"),
]
_NAMED_SANDBOX = "--_sandbox"  # internal: what `--sandbox=NAME` is parsed as
_FORMATS = ("text", "json", "stream-json")
_EXAMPLES = f"""examples:
  {NAME} setup zed --write
  git diff | {NAME} -p "Review this change"
  {NAME} "Summarise @README.md" -o json
  {NAME} -r latest --approval-mode auto_edit -p "Now fix it\""""


class UsageError(Exception):
    """A command line that makes no sense."""


class _AgentParser(argparse.ArgumentParser):
    """`--sandbox` takes a value only after `=`, so the word after it can be a prompt. argparse has no such flag."""

    def parse_known_args(self, args: Iterable[str] | None = None, namespace: Any = None) -> Any:
        words = list(sys.argv[1:] if args is None else args)
        end = words.index("--") if "--" in words else len(words)
        flags = [re.sub(r"^(--sandbox|-s)=", f"{_NAMED_SANDBOX}=", word) for word in words[:end]]
        return super().parse_known_args([*flags, *words[end:]], namespace)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{NAME}: {message}. See `{NAME} --help`.")


def agent_parser() -> argparse.ArgumentParser:
    commands = "\n".join(f"  {name:<12}{what}" for name, what in SUBCOMMANDS.items())
    parser = _AgentParser(
        prog=NAME,
        usage=f"{NAME} [--acp | -i PROMPT | [-p] PROMPT] [options]\n       {NAME} COMMAND [--help]",
        description="A coding agent that sees what you see, unsaved text included. With no prompt, it opens a chat.",
        epilog=f"commands:\n{commands}\n\n{_EXAMPLES}",
        formatter_class=functools.partial(argparse.RawDescriptionHelpFormatter, max_help_position=38, width=100),
        allow_abbrev=False,
    )
    parser.add_argument("words", nargs="*", help=argparse.SUPPRESS)
    add = parser.add_argument
    add("--acp", "--experimental-acp", action="store_true", help="serve an editor over stdin and stdout")
    add("--experimental-acp-v2", action="store_true", help="with --acp: also offer the draft of ACP v2")
    add("-m", "--model", help="a model's id, or pro, flash or flash-lite")
    add("-d", "--debug", action="store_true", help="log more")
    add("-v", "--version", action="version", version=f"{NAME} {VERSION}")

    add = parser.add_argument_group("the chat, in a terminal").add_argument
    add("-i", "--prompt-interactive", metavar="PROMPT", help="answer this, and stay in the chat")
    add("--screen-reader", action="store_true", help="plain text, in which nothing moves")

    add = parser.add_argument_group("one prompt, for scripts").add_argument
    add("-p", "--prompt", help="answer this, after any piped text, and exit")
    add("-o", "--output-format", type=str.lower, choices=_FORMATS, metavar="FORMAT", help=", ".join(_FORMATS))
    add("-w", "--worktree", nargs="?", const="", metavar="NAME", help="work in a new git worktree")
    add("--patch", type=Path, metavar="FILE", help="work in a draft, and write it to FILE for `git apply`")
    add("--raw-output", action="store_true", help="keep control codes in the answer")
    add("--accept-raw-output-risk", action="store_true", help="the same, without a warning")

    add = parser.add_argument_group("stored conversations").add_mutually_exclusive_group().add_argument
    add("-r", "--resume", nargs="?", const="latest", metavar="WHICH", help="go on with latest, a number or an id")
    add("-c", "--continue", dest="resume", action="store_const", const="latest", help="the same as -r latest")
    add("--session-id", metavar="ID", help="choose the new conversation's id")
    add("--session-file", type=Path, metavar="FILE", help="go on from a copy of a conversation's log")
    add("--list-sessions", action="store_true", help="list this folder's, and exit")
    add("--delete-session", metavar="WHICH", help="delete one, and exit")

    group = parser.add_argument_group("what it may do")
    add = group.add_mutually_exclusive_group().add_argument
    add("--approval-mode", type=_mode, metavar="MODE", help="default, auto_edit, sandboxed, draft, yolo or plan")
    add("-y", "--yolo", dest="approval_mode", action="store_const", const=Mode.YOLO, help="ask nothing")
    add = group.add_argument
    add("-s", "--sandbox", action="store_const", const=True, help="insist on a sandbox; --sandbox=NAME picks one")
    add(_NAMED_SANDBOX, dest="sandbox", help=argparse.SUPPRESS)
    add("--no-sandbox", dest="sandbox", action="store_const", const=False, help="run commands unconfined")
    add("--max-cost", type=_dollars, metavar="USD", help="stop once a conversation has cost this much")
    add_configuration_flags(group)

    add = parser.add_argument_group("listing and testing").add_argument
    add("-l", "--list-extensions", action="store_true", help="list the extensions, and exit")
    add("--list-models", action="store_true", help="list the models, and exit")
    add("--record-responses", type=Path, metavar="FILE", help="append the model's replies to a file")
    add("--fake-responses", type=Path, metavar="FILE", help="replay recorded replies instead of asking a model")
    # Playback always takes the next reply of the kind that is asked for, which is all that this flag means.
    add("--fake-responses-non-strict", dest="fake_responses", type=Path, help=argparse.SUPPRESS)
    return parser


def read_arguments(words: Sequence[str]) -> argparse.Namespace:
    """Bare words become the prompt, wherever they stand. Raises `UsageError`."""
    parser = agent_parser()
    arguments, rest = parser.parse_known_args(words)
    literal = words[words.index("--") :] if "--" in words else []
    arguments.words += [word for word in rest if word != "--"]
    if unknown := [word for word in rest if re.fullmatch(r"-\S+", word) and word not in literal]:
        _refuse_a_slip(parser, arguments.words[:1], literal)
        parser.error(f"there is no flag {unknown[0]}")
    if arguments.patch:
        if arguments.acp or arguments.approval_mode not in (None, Mode.DRAFT):
            parser.error("--patch is for a run with a prompt, and in the mode draft, which it chooses")
        arguments.approval_mode = Mode.DRAFT
    if arguments.prompt_interactive is not None and (arguments.acp or arguments.words or is_for_a_script(arguments)):
        parser.error("-i opens a chat, so it takes one prompt, in quotes, and none of the flags for scripts or editors")
    if arguments.acp:
        _check_for_an_editor(parser, arguments)
    elif arguments.words:
        if arguments.prompt is not None:
            parser.error("there is a prompt both after -p and on its own; put all of it in one pair of quotes")
        if (first := arguments.words[0]) in SUBCOMMANDS and first not in literal:
            parser.error(f"the command {first} must come before any flag; if it is a prompt, give it with -p")
        _refuse_a_slip(parser, arguments.words, literal)
        arguments.prompt = " ".join(arguments.words)
    return arguments


def _check_for_an_editor(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> None:
    if arguments.worktree == "auth" and not arguments.words:  # an editor adds that word to sign in
        arguments.words, arguments.worktree = ["auth"], ""
    if arguments.words not in ([], ["auth"]) or arguments.prompt is not None:
        parser.error("--acp takes no prompt, since the editor sends them")


def is_for_a_script(arguments: argparse.Namespace) -> bool:
    """Whether the flags ask for an answer or a listing, and so for no chat."""
    values = (arguments.prompt, arguments.output_format, arguments.patch, arguments.delete_session)
    return any(value is not None for value in values) or arguments.list_sessions or arguments.list_models


def session_options(arguments: argparse.Namespace) -> SessionOptions:
    """Each option has the name of its flag. One that the command does not offer keeps its default."""
    given = {"serves": "editor" if getattr(arguments, "acp", False) else None, **vars(arguments)}
    names = {field.name for field in dataclasses.fields(SessionOptions)}
    return SessionOptions(**{name: given[name] for name in names & given.keys()})


def _dollars(text: str) -> float:
    if not re.fullmatch(r"\$?(\d{1,9}(\.\d*)?|\.\d+)", text.strip()):
        raise argparse.ArgumentTypeError(f"{text!r} is not an amount of US dollars, such as 2.50")
    return float(text.strip().removeprefix("$"))


def _refuse_a_slip(parser: argparse.ArgumentParser, bare: Sequence[str], literal: Sequence[str]) -> None:
    from acp_server.cli.slips import meant_command

    first = bare[0]
    if first[:1] != "-" and first not in (*literal, *SUBCOMMANDS) and (meant := meant_command(bare, SUBCOMMANDS)):
        parser.error(f"there is no command {first}. Did you mean `{NAME} {meant}`? If it is a prompt, give it with -p")


def output_format_in(words: Sequence[str]) -> str:
    """For reporting a command line that could not be read as a whole."""
    parser = _AgentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("-o", "--output-format", nargs="?", type=str.lower)
    named: str = parser.parse_known_args(words)[0].output_format
    return named if named in _FORMATS else "text"


def add_configuration_flags(parser: argparse._ActionsContainer) -> None:
    """Shared with the subcommands that explain what a session would do. A list flag that is absent gives []."""
    for flag, metavar, what in _LIST_FLAGS:
        parser.add_argument(flag, action="extend", type=_items, default=[], metavar=metavar, help=what)
    only = "the only extensions to use, or none"
    parser.add_argument("-e", "--extensions", action="extend", type=_items, default=[], metavar="NAMES", help=only)
    parser.add_argument("--skip-trust", action="store_true", help="trust the folder, for this run only")


def _items(text: str) -> list[str]:
    """Split at commas, except inside the brackets of `run_shell_command(cut -d,)`."""
    return [item.strip() for item in re.findall(r"(?:\([^()]*\)|[^,])+", text) if item.strip()]


def _mode(name: str) -> Mode:
    try:
        return Mode(name)
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"there is no mode {name!r}; use default, auto_edit, sandboxed, draft, yolo or plan"
        ) from None
