"""The main limits, each just past its value, against the real server under a cap on its memory and time.

Run: python -m tests.benchmarks.limits
"""

import asyncio
import contextlib
import json
import os
import sys
import time

from acp_server.cli.sessions import MAX_IMPORT_BYTES
from acp_server.config import files, layers
from acp_server.context import instructions
from acp_server.extensions.commands import template
from acp_server.extensions.front_matter import MAX_HEADER_CHARACTERS
from acp_server.headless.piped import MAX_PIPED_BYTES
from acp_server.plugins.chats import MAX_TAG_LENGTH
from acp_server.plugins.planning.todos import MAX_TODOS
from acp_server.policy import patterns, rule_files
from acp_server.policy.shell import analysis, bash, line
from acp_server.rpc.framing import MAX_FRAME_BYTES
from acp_server.tools.media import MAX_MEDIA_BYTES
from acp_server.workspace.disk import MAX_TEXT_BYTES
from acp_server.workspace.search import globs, regex
from tests.support.editor import BARE, Editor, RpcError
from tests.support.gemini import Model, call, read, say, shell
from tests.support.project import Project

CAPPED = ["sh", "-c", 'ulimit -v 2000000; exec timeout 120 "$@"', "sh"]
RULE = '[[rule]]\ntoolName = "run_shell_command"\ndecision = "deny"\n'
DEEP = '{"a":' * (layers.MAX_DEPTH + 1) + "1" + "}" * (layers.MAX_DEPTH + 1)

# Each is what is tried, and the limit that the refusal must name.
CALLS = [
    (read("big.txt"), f"{MAX_TEXT_BYTES >> 20} M"),
    (read("big.png"), f"{MAX_MEDIA_BYTES >> 20} M"),
    (call("grep_search", pattern="a" * (regex.MAX_PATTERN_LENGTH + 1)), regex.MAX_PATTERN_LENGTH),
    (call("glob", pattern="a" * (globs.MAX_GLOB_LENGTH + 1)), globs.MAX_GLOB_LENGTH),
    (call("glob", pattern="{a,b}" * globs.MAX_ALTERNATIVES.bit_length()), globs.MAX_ALTERNATIVES),
    (call("write_todos", todos=[{"description": "a", "status": "pending"}] * (MAX_TODOS + 1)), MAX_TODOS),
    (shell(":" * (line.MAX_LINE_CHARACTERS + 1)), line.MAX_LINE_CHARACTERS),
    (shell(":" + " a" * analysis.MAX_PIECES), analysis.MAX_PIECES),
    (shell(":|" * (line.MAX_OPERATORS + 1) + ":"), line.MAX_OPERATORS),
    (shell("( " * (bash.MAX_NESTING + 1) + ":" + " )" * (bash.MAX_NESTING + 1)), bash.MAX_NESTING),
    (shell("env " * (line.MAX_WRAPPERS + 1) + "true"), line.MAX_WRAPPERS),
    (shell(f": <<E\n{'$a' * (line.MAX_DOLLARS_IN_A_ROW + 1)}\nE"), line.MAX_DOLLARS_IN_A_ROW),
]
FILES = [
    ("commands/a.toml", "#" * (files.MAX_CONFIG_BYTES + 1), f"{files.MAX_CONFIG_BYTES // 10**6} M"),
    ("settings.json", f'{{"mcpServers": {DEEP}}}', layers.MAX_DEPTH),
    ("policies/b.toml", RULE * (rule_files.MAX_RULES + 1), rule_files.MAX_RULES),
    (
        "policies/b.toml",
        f"{RULE}argsPattern = '{'a' * (patterns.MAX_PATTERN_LENGTH + 1)}'",
        patterns.MAX_PATTERN_LENGTH,
    ),
    ("GEMINI.md", "a" * (instructions.MAX_CHARACTERS + 1), instructions.MAX_CHARACTERS),
    ("GEMINI.md", "@0.md", f"{instructions.MAX_IMPORT_DEPTH} levels"),
    ("commands/a.toml", f"prompt = '{'@{a}' * (template.MAX_BLOCKS + 1)}'", template.MAX_BLOCKS),
    ("commands/a.toml", f"prompt = '@{{{'a' * template.MAX_BLOCK_CHARACTERS}}}'", template.MAX_BLOCK_CHARACTERS),
    ("skills/a/SKILL.md", f"---\nname: {'a' * MAX_HEADER_CHARACTERS}\n---\n", MAX_HEADER_CHARACTERS),
]


async def trials(project, model, editor):
    """Yields each limit, and what was said when it was passed."""

    async def answer_to(*prompts):
        known = len(editor.said)
        for prompt in prompts:
            await editor.prompt(prompt)
        return editor.said[known:]

    try:
        yield f"{MAX_FRAME_BYTES >> 20} M", await editor.prompt("a" * MAX_FRAME_BYTES)
    except RpcError as error:
        yield f"{MAX_FRAME_BYTES >> 20} M", error.message
    for reply, limit in CALLS:
        model.will(reply, say("Done."))
        await editor.prompt("Go.")
        yield limit, model.result
    yield MAX_TAG_LENGTH, await answer_to(f"/chat save {'a' * (MAX_TAG_LENGTH + 1)}")
    for name, content, limit in FILES:
        file = project.write(f"~/.gemini/{name}", content)
        await editor.new_session()
        yield limit, await answer_to("Go.")
        await editor.request("session/close", sessionId=editor.session_id)
        file.unlink()
    yield f"{MAX_PIPED_BYTES >> 20} M", (await project.run(*project.command, stdin="a" * (MAX_PIPED_BYTES + 1))).stderr
    os.truncate(project.write("big.json", ""), MAX_IMPORT_BYTES + 1)
    refusal = await project.run(*project.command, "sessions", "import", "big.json")
    yield f"{MAX_IMPORT_BYTES // 10**6} M", refusal.stderr


async def main(project, model):
    project.command = [*CAPPED, *project.command]
    project.write("big.txt", "a" * (MAX_TEXT_BYTES + 1))
    project.write("big.png", b"\x89PNG\r\n\x1a\n".ljust(MAX_MEDIA_BYTES + 1, b"\0"))
    project.write("~/.gemini/policies/a.toml", f"{RULE}commandPrefix = 'rm'")
    for depth in range(instructions.MAX_IMPORT_DEPTH + 1):
        project.write(f"~/.gemini/{depth}.md", f"@{depth + 1}.md")
    editor, unnamed = await Editor.start(project, BARE), 0
    try:
        await editor.new_session()
        await editor.prompt("Warm up.")
        start = time.monotonic()
        async for limit, said in trials(project, model, editor):
            is_named = str(limit) in said.replace(",", "")
            unnamed += not is_named
            print(f"{time.monotonic() - start:4.1f} s {'' if is_named else f'NOT {limit}: '}{json.dumps(said[:250])}")
            start = time.monotonic()
    finally:
        await editor.close()
    return bool(unnamed)


if __name__ == "__main__":
    with contextlib.closing(Model()) as stand_in:
        scratch = Project(stand_in.url)
        try:
            sys.exit(asyncio.run(main(scratch, stand_in)))
        finally:
            scratch.remove()
