"""What only the terminal answers: a few slash commands, and `!command`."""

from collections.abc import Callable

from acp_server.agent.agent import Agent
from acp_server.agent.gate import run_call
from acp_server.base.markdown import code, fenced
from acp_server.config.files import ConfigError
from acp_server.policy.modes import LABELS, Mode
from acp_server.terminal.look import PALETTES, theme_named
from acp_server.terminal.status import Status
from acp_server.terminal.transcript import Transcript

DESCRIPTIONS = {
    "editor": "Say how to write in your own editor",
    "exit": "The same as /quit",
    "keys": "List the keys of this chat",
    "mode": "Show or change what runs unasked",
    "quit": "Leave; the conversation is saved",
    "theme": "Choose the colours",
    "vim": "Turn Vi keys on or off",
}
_KEYS = """\
- `Enter` sends. During a turn, that steers it.
- `Ctrl+J`, or `\\` and `Enter`, starts a new line.
- `Esc` stops the turn.
- `Shift+Tab` changes the mode.
- `Tab` completes `/command` and `@file`.
- `!command` runs a command, and the model sees its output.
- `Up` and `Ctrl+R` bring back what you typed.
- `Ctrl+O` shows the last shortened output whole, or all that you are asked to approve.
- `Ctrl+G` opens your message, or the proposed edit, in your editor.
- `Ctrl+C` clears the line, and `Ctrl+D` leaves."""
_EDITOR = "`Ctrl+G` opens your message, or the proposed edit, in the program that `VISUAL` or `EDITOR` names."


class OwnCommands:
    def __init__(self, agent: Agent, transcript: Transcript, status: Status, leave: Callable[[], None]) -> None:
        self._agent, self._transcript, self._status, self._leave = agent, transcript, status, leave

    def listed(self) -> dict[str, str]:
        """These and the session's, each with its description."""
        return DESCRIPTIONS | {name: it.description for name, it in self._agent.commands().items() if it.listed}

    def arguments(self, command: str) -> dict[str, str]:
        """What there is to choose from after a command, each with its description."""
        controls = self._agent.controls
        match command:
            case "mode":
                return {name.lower(): what for mode, (name, what) in LABELS.items() if mode not in controls.barred}
            case "model":
                return {model: what for model, _, what in controls.available_models.choices()}
            case "theme":
                return dict.fromkeys(PALETTES, "")
        return {}

    def answer(self, text: str) -> bool:
        """Whether it was one of these. A user's own command of the same name comes first."""
        first, *rest = text.split()
        name, word, look = first[1:], " ".join(rest), self._transcript.painter.look
        theirs = self._agent.commands().get(name)
        if not first.startswith("/") or name not in DESCRIPTIONS or (theirs and theirs.is_users):
            return False
        if name in ("quit", "exit"):
            self._leave()
            return True
        self._transcript.own(text)
        match name:
            case "editor":
                self._transcript.explain(_EDITOR)
            case "keys":
                self._transcript.explain(_KEYS)
            case "mode":
                self._mode(word)
            case "theme":
                look.theme = theme_named(word) if word else look.theme
                ways = ", ".join(f"`/theme {name}`" for name in PALETTES)
                self._transcript.explain(f"The theme is {look.theme}. Choose with {ways}; `ui.theme` makes it last.")
            case "vim":
                look.has_vi_keys = not look.has_vi_keys
                state = "on" if look.has_vi_keys else "off"
                self._transcript.explain(f"Vi keys are {state}. The setting `general.vimMode` makes that last.")
        return True

    def _mode(self, word: str) -> None:
        controls = self._agent.controls
        try:
            self._status.choose_mode(Mode.DEFAULT if word.lower() == "ask" else Mode(word))
        except ConfigError as error:
            self._transcript.tell("error", str(error))
        except ValueError:
            modes = [f"- `/mode {name}`: {what}" for name, what in self.arguments("mode").items()]
            self._transcript.explain("\n".join([f"The mode is {LABELS[controls.mode][0]}.", "", *modes]))


async def run_users_command(line: str, agent: Agent) -> str:
    """Through the gate and in the sandbox, but unasked. Gives what a replay will show."""
    result = await run_call(agent, "run_shell_command", {"command": line}, approved=True)
    if result.output is not None:
        agent.remind(f"The user ran the command {code(line)} for themselves.\n{result.text}")
    return fenced(result.text)
