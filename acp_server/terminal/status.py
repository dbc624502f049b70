"""The status line: the mode, the model, and how much of the window and of money has been used."""

import asyncio
from collections.abc import Callable

from rich.text import Text

from acp_server.agent.agent import Agent
from acp_server.agent.replay import context_used
from acp_server.agent.resuming import remember_controls
from acp_server.policy.modes import LABELS, Mode
from acp_server.terminal.painter import styled

_SETTLE_SECONDS = 0.6
_CYCLE = (Mode.DEFAULT, Mode.AUTO_EDIT, Mode.SANDBOXED, Mode.DRAFT, Mode.PLAN)  # YOLO is never one key away


class Status:
    def __init__(self, agent: Agent, tell: Callable[[str], None]) -> None:
        self._agent, self._tell = agent, tell
        self._next_mode: Mode | None = None
        self._timer: asyncio.TimerHandle | None = None
        self.used = context_used(agent.conversation, agent.controls.available_models)

    @property
    def mode(self) -> Mode:
        return self._next_mode or self._agent.controls.mode

    def cycle_mode(self) -> None:
        """The mode applies once the key rests, so that a running turn meets none of those on the way."""
        after = _CYCLE.index(self.mode) + 1 if self.mode in _CYCLE else 0
        modes = (mode for mode in _CYCLE[after:] + _CYCLE[:after] if mode not in self._agent.controls.barred)
        self._next_mode = next(modes, None)
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(_SETTLE_SECONDS, self.settle_mode)

    def settle_mode(self) -> None:
        mode, self._next_mode, controls = self._next_mode, None, self._agent.controls
        if mode and mode is not controls.mode and mode not in controls.barred:
            self.choose_mode(mode)

    def choose_mode(self, mode: Mode) -> None:
        """Raises `ConfigError` for a mode that settings forbid."""
        self._agent.controls.choose_mode(mode)
        remember_controls(self._agent)
        self._tell("Mode: {}. {}.".format(*LABELS[mode]))

    def line(self, columns: int) -> Text:
        """In a narrow terminal, the model's name gives way."""
        used, mode, model = self.used, LABELS[self.mode][0], self._agent.controls.model
        meter = [f"{used.used / used.size:.0%}{' of context' * (columns >= 60)}"] if used.used and used.size else []
        if used.dollars is not None:
            meter.append("<$0.01" if 0 < used.dollars < 0.01 else f"${used.dollars:,.2f}")
        room = max(columns - 1 - len(" · ".join([mode, "", *meter])), 2)
        model = model if len(model) <= room else f"…{model[1 - room :]}"
        style = {Mode.DEFAULT: "accent", Mode.YOLO: "bad"}.get(self.mode, "warning")
        return Text.assemble(styled(mode, style), styled(" · ".join(["", model, *meter]), "faint"))
