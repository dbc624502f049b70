"""The rows of docs/limits.md, and which of them need a trial."""

import re
from pathlib import Path

PAGE = Path(__file__).parents[3] / "docs" / "limits.md"
_ROW = re.compile(r"\|[^|]+\| (?P<number>[\d,.]+) ?(?P<unit>\w*) \|[^|]+\| `(?P<constant>[\w.]+)` \|")
#: Timeouts whose number is checked against the constant, but which no trial waits out.
UNTRIED = {
    "a2a.contexts.IDLE_SECONDS",
    "a2a.turn.ANSWER_SECONDS",
    "acp.files.ANSWER_AFTER_SAVE_SECONDS",
    "bot.publish.git.TIMEOUT_SECONDS",
    "conversations.store._HANDOVER_SECONDS",
    "features.code.checks.CHECK_SECONDS",
    "features.code.checks.LAST_CHECK_SECONDS",
    "features.code.servers.connection.ANSWER_SECONDS",
    "features.code.servers.server.IDLE_SECONDS",
    "features.code.symbols.imports.IMPORTS_SECONDS",
    "features.code.syntax.grammars.PARSE_SECONDS",
    "features.cost.list_prices._LOOKUP_SECONDS",
    "features.loops.judge.PATIENCE_SECONDS",
    "features.mcp.google._REQUEST_SECONDS",
    "features.rewind.command_journal.MAX_JOB_SECONDS",
    "features.rewind.command_journal.MAX_WAIT_SECONDS",
    "features.routing.classifier.PATIENCE_SECONDS",
    "features.shell.launch.CONNECT_SECONDS",
    "features.subagents.local.LAST_CHANCE_SECONDS",
    "features.subagents.remote.peer.LOOK_SECONDS",
    "features.telemetry.exporters.EXPORT_SECONDS",
    "features.telemetry.signals.FLUSH_SECONDS",
    "features.web.download._CONNECT_SECONDS",
    "features.web.guard.LOOKUP_SECONDS",
    "ide_companion.bridge.editor.ANSWER_SECONDS",
    "ide_companion.client.EDIT_SECONDS",
    "ide_companion.client.GREETING_SECONDS",
    "ide_companion.link.WAIT_SECONDS",
    "policy.looking.scope.TRIAL_SECONDS",
    "sandbox.proxy.START_SECONDS",
    "sandbox.trial.TRIAL_SECONDS",
}


def rows():
    lines = [line for line in PAGE.read_text(encoding="utf-8").splitlines() if line.startswith("| ")]
    found = {line: _ROW.fullmatch(line) for line in lines if not line.startswith("| What |")}
    assert found
    assert [line for line, row in found.items() if not row] == []
    return list(found.values())


def mismatches(tried):
    listed = {row["constant"] for row in rows()}
    return [
        *(f"{name} has no trial." for name in sorted(listed - tried - UNTRIED)),
        *(f"{name} has no row in {PAGE.name}." for name in sorted((tried | UNTRIED) - listed)),
    ]
