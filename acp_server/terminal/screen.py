"""The foot of the terminal, which is drawn again and again. Final lines are printed above it, and scroll away."""

import asyncio
import base64
import time
from collections.abc import Callable, Sequence

from prompt_toolkit.application import Application
from prompt_toolkit.enums import EditingMode
from prompt_toolkit.filters import Condition, vi_navigation_mode
from prompt_toolkit.formatted_text import ANSI, StyleAndTextTuples, to_formatted_text
from prompt_toolkit.layout import BufferControl, ConditionalContainer, Dimension, FormattedTextControl, Layout, Window
from prompt_toolkit.layout.containers import AnyContainer, HSplit, VerticalAlign
from prompt_toolkit.layout.menus import CompletionsMenu
from prompt_toolkit.layout.processors import ConditionalProcessor, PasswordProcessor, TabsProcessor
from prompt_toolkit.output import ColorDepth, create_output
from prompt_toolkit.output.vt100 import Vt100_Output
from prompt_toolkit.styles import DynamicStyle, Style
from prompt_toolkit.widgets import SearchToolbar
from rich.text import Text

from acp_server.terminal.composer import Composer
from acp_server.terminal.painter import styled
from acp_server.terminal.questions import Question, Questions
from acp_server.terminal.status import Status

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_TICK_SECONDS = 0.12
_MESSAGE_ROWS = 10
_MENU_ROWS = 7
_ROWS_OF_A_QUESTION = 6  # beside its choices


class Screen:
    def __init__(
        self, composer: Composer, questions: Questions, status: Status, unsent: Callable[[], Sequence[str]]
    ) -> None:
        """`unsent` gives the messages that wait for the agent to take them up."""
        self._composer, self._questions, self._status, self._unsent = composer, questions, status, unsent
        self._transcript, self._painter = questions.transcript, questions.transcript.painter
        self._look = self._painter.look
        self.busy_since: float | None = None
        self._above, self._below = ANSI(""), ANSI("")
        self._has_above = self._has_below = False
        self._tick: asyncio.TimerHandle | None = None
        self._styles: dict[str, Style] = {}
        output = create_output()
        if isinstance(output, Vt100_Output):
            output.enable_cpr = False  # the foot takes only the rows that it needs, wherever it is
        self.app: Application[None] = Application(
            self._layout(),
            style=DynamicStyle(self._style),
            include_default_pygments_style=False,
            key_bindings=composer.bindings(),
            color_depth=None if self._look.has_colour else ColorDepth.MONOCHROME,
            erase_when_done=True,
            min_redraw_interval=0.03,
            before_render=lambda app: self._before_render(),
            output=output,
        )
        self.app.ttimeoutlen = 0.05
        self.app.key_processor.before_key_press += lambda keys: composer.note_key()
        self._follow_look()

    def print_final(self) -> None:
        """Not through `run_in_terminal`, which leaves raw mode, so that a key pressed meanwhile would be echoed."""
        output = self.app.output
        self._painter.columns = output.get_size().columns
        if lines := self._transcript.take_final():
            if self.app.is_running:
                self.app.renderer.erase()
            if self.app.is_running and not self.app.is_done:
                output.enable_bracketed_paste()  # erasing turned it off
            output.enable_autowrap()
            output.write_raw("".join(f"{line}\r\n" for line in lines))
            output.flush()

    def copy(self, text: str) -> None:
        """By OSC 52."""
        self.app.output.write_raw(f"\x1b]52;c;{base64.b64encode(text.encode()).decode()}\x07")
        self.app.output.flush()

    def _before_render(self) -> None:
        question = self._questions.open
        self._follow_look()
        self._composer.follow_the_question()
        if not self.app.layout.is_searching:
            self.app.layout.focus(self._composer.focused)
        self.print_final()
        if question:
            question.note_shown(self.app.invalidate)
        above, below = self._lines_above(question), self._lines_below()
        self._above, self._has_above = ANSI("\n".join(above)), bool(above)
        self._below, self._has_below = ANSI("\n".join(below)), bool(below)
        if self._tick:
            self._tick.cancel()
        if self.busy_since is not None and not question and not self._look.is_plain:
            self._tick = asyncio.get_running_loop().call_later(_TICK_SECONDS, self.app.invalidate)

    def _follow_look(self) -> None:
        self.app.editing_mode = EditingMode.VI if self._look.has_vi_keys else EditingMode.EMACS
        # How long a key waits for the rest of its chord: Vi's are typed by hand, and Alt's arrive together.
        self.app.timeoutlen = 1 if self._look.has_vi_keys else 0.05

    def _lines_above(self, question: Question | None) -> list[str]:
        painter = self._painter
        if self._look.is_plain:
            if question and question.picked is not None:
                return painter.lines(styled(question.choices[question.picked]))
            return []
        rows = self.app.output.get_size().rows
        room = max(rows - 4 - min(self._composer.message.document.line_count, _MESSAGE_ROWS), 3)
        waiting = [
            painter.lines(styled(" ".join(text[:500].split()), "faint"), styled("Next: ", "faint"))[0]
            for text in self._unsent()[-3:]
        ]
        if question:
            below = [*self._how_to_answer(question), *self._other_keys(question, rows), *waiting]
            return ["", *self._choices(question, room - len(below) - 2), *below, ""]
        if self.busy_since is None:
            return [""]
        changing = self._transcript.changing(max(room - len(waiting) - 3, 1))
        seconds = time.monotonic() - self.busy_since
        spinner = styled(f"{_SPINNER[int(seconds / _TICK_SECONDS) % len(_SPINNER)]} ", "accent")
        doing = styled(f"{self._transcript.thought or 'Working'} · {seconds:.0f}s · Esc stops", "faint")
        return ["", *changing, *([""] if changing else []), *painter.lines(doing, spinner)[:2], *waiting]

    def _choices(self, question: Question, room: int) -> list[str]:
        lines, picked, end_of_picked = list[str](), self._composer.picked, 0
        for at, choice in enumerate(question.choices):
            style = "own" if at == picked else "" if question.listens else "faint"
            number = styled(f"{'>' if at == picked else ' '} {at + 1}. ", style)
            lines += self._painter.lines(styled(choice, style), number)
            end_of_picked = len(lines) if at == picked else end_of_picked
        return lines[max(end_of_picked - room, 0) :][: max(room, 1)]

    def _how_to_answer(self, question: Question) -> list[str]:
        if not question.listens:
            how = "…"
        elif not question.choices:
            is_there = self._composer.focused is self._composer.field
            how = "Enter answers · Esc declines" if is_there else "Tab goes to the answer, and keeps your message"
        elif self._composer.message.text and self._composer.picked is None:
            how = "↑↓ choose, and keep your message"
        else:
            how = f"1-{len(question.choices)} or ↑↓, then Enter · Esc stops"
        return self._painter.lines(styled(how, "faint"), indent=2)

    def _other_keys(self, question: Question, rows: int) -> list[str]:
        if not (subject := question.subject):
            return []
        lines = []
        if len(subject.lines) + len(question.choices) + _ROWS_OF_A_QUESTION > rows:
            lines += self._painter.lines(styled(f"Ctrl+O shows all {len(subject.lines):,} lines", "warning"), indent=2)
        if subject.proposal and not self._composer.message.text:
            lines += self._painter.lines(styled("Ctrl+G alters it in your editor", "faint"), indent=2)
        return lines

    def _lines_below(self) -> list[str]:
        if self._composer.hint:
            return self._painter.lines(styled(self._composer.hint, "warning"))
        if self._look.is_plain:
            return []
        vi = "NORMAL " if vi_navigation_mode() else ""
        return self._painter.lines(
            Text.assemble(styled(vi, "bold"), self._status.line(self._painter.columns - len(vi)))
        )

    def _prefix(self, line: int, wraps: int) -> StyleAndTextTuples:
        in_field = self._composer.focused is self._composer.field
        if self._look.is_plain:  # a prompt that is drawn again after each line would be read out each time
            is_wanted = self.busy_since is None or self._questions.open
            return [("", ("Answer: " if self._questions.open else "You: ") if is_wanted and not line + wraps else "")]
        mark = styled("  → " if in_field else "> ", "own")
        if line or wraps:
            return [("", " " * len(mark))]
        return [*to_formatted_text(ANSI(self._painter.lines(mark)[0])), ("", " ")]

    def _layout(self) -> Layout:
        composer, search = self._composer, SearchToolbar()
        in_field = Condition(lambda: composer.focused is composer.field)
        is_secret = Condition(lambda: bool(self._questions.open and self._questions.open.is_secret))
        tabs = TabsProcessor(char1=" ", char2=" ")
        message = BufferControl(composer.message, [tabs], search_buffer_control=search.control, preview_search=True)
        field = BufferControl(composer.field, [ConditionalProcessor(PasswordProcessor(), is_secret)])

        def line(control: BufferControl) -> Window:
            height = Dimension(min=1, max=_MESSAGE_ROWS)
            return Window(
                control, height=height, wrap_lines=True, dont_extend_height=True, get_line_prefix=self._prefix
            )

        def text(lines: Callable[[], ANSI], is_there: Callable[[], bool]) -> ConditionalContainer:
            window = Window(FormattedTextControl(lines), dont_extend_height=True)
            return ConditionalContainer(window, Condition(is_there))

        parts: list[AnyContainer] = [
            text(lambda: self._above, lambda: self._has_above),
            ConditionalContainer(line(message), ~in_field),
            ConditionalContainer(line(field), in_field),
            search,
            CompletionsMenu(_MENU_ROWS, extra_filter=not self._look.is_plain),
            text(lambda: self._below, lambda: self._has_below),
        ]
        return Layout(HSplit(parts, align=VerticalAlign.TOP), focused_element=message)

    def _style(self) -> Style:
        palette = self._look.palette
        if self._look.theme not in self._styles:
            usual = f"noinherit {palette.menu}"
            chosen = f"noinherit {palette.menu_choice}"
            self._styles[self._look.theme] = Style(
                [
                    ("completion-menu", usual),
                    ("completion-menu.meta.completion", usual),
                    ("completion-menu.completion.current", chosen),
                    ("completion-menu.meta.completion.current", chosen),
                    ("scrollbar.background", usual),
                    ("scrollbar.button", chosen),
                ]
            )
        return self._styles[self._look.theme]
